//! The steps of a scenario in its guest, for each way of running Beacon.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::task::AbortOnDropHandle;

use super::aftermath::{self, keep_log};
use super::events::Phase;
use super::launcher::{LAUNCHER, unpack_agent};
use super::observations::Observations;
use super::operations::Operator;
use super::run::Run;
use super::services::BeaconServices;
use super::session::{self, Recorder};
use super::watchers::LogWatcher;
use super::workspace::{self, probe_sentinel};
use crate::base::problem::Result;
use crate::beacon::install::probes;
use crate::beacon::install::{Probe, flush};
use crate::beacon::reference::{Collector, Converter};
use crate::beacon::scan::Scan;
use crate::beacon::{Fault, ci, console, log};
use crate::format::scenario::{Install, USUAL_PORTS};
use crate::guest::provider::{Command, Guest, User};
use crate::guest::tap::hooks;
use crate::store;
use crate::store::meta::REFERENCE_HOSTNAME;

pub async fn play(
    run: &Run,
    services: &BeaconServices<'_>,
    seen: &mut Observations,
) -> Result<(), Fault> {
    let guest = services.console.guest;
    run.phase(Phase::Setup, None);
    let (recorder, ()) = tokio::try_join!(
        Recorder::start(run, guest, seen.otlp.clone()),
        workspace::set_up(run, guest, &mut seen.meta)
    )?;
    // Where Beacon is installed, the agent is unpacked meanwhile.
    if run.scenario.install.is_none() || run.common.testbed.build.binaries().is_none() {
        unpack_agent(run, guest).await?;
    }
    let stage = Stage {
        run,
        guest,
        services,
        watcher: LogWatcher::new(run),
    };
    let Some(binaries) = run.common.testbed.build.binaries() else {
        return stage.with_reference(recorder, seen).await;
    };
    let scan = Scan::start(guest, binaries.rules.as_ref()).await?;
    match &run.scenario.install {
        Some(plan) => stage.with_install(plan, recorder, scan, seen).await,
        None => stage.with_ci(recorder, scan, seen).await,
    }
}

/// A guest that is ready for Beacon and the agent.
struct Stage<'a> {
    run: &'a Run,
    guest: &'a Guest,
    services: &'a BeaconServices<'a>,
    watcher: LogWatcher,
}

impl Stage<'_> {
    async fn with_reference(
        &self,
        recorder: Option<Recorder>,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let Self { run, guest, .. } = self;
        let log = Arc::new(Mutex::new(String::new()));
        let (written, watcher) = (log.clone(), self.watcher.clone());
        let converter = || Converter::new(run.agent_name(), REFERENCE_HOSTNAME, "agent");
        let collector = Collector::new(converter(), move |lines| {
            watcher.feed(lines.as_bytes());
            written
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push_str(&lines);
        });
        let (grpc, http) = tokio::try_join!(
            guest.listen(USUAL_PORTS.grpc),
            guest.listen(USUAL_PORTS.http)
        )?;
        let connections =
            futures_util::stream::unfold(grpc, async |mut port| Some((port.accept().await?, port)));
        let http = axum::serve(http, collector.clone().http_router());
        let _servers = AbortOnDropHandle::new(tokio::spawn(async {
            tokio::join!(collector.serve_grpc(connections), http)
        }));

        let command = Command::new(User::Agent, LAUNCHER)
            .envs(run.agent().telemetry_environment().iter().copied());
        let session = session::hold(run, guest, command, recorder, seen).await;
        probe_sentinel(run, guest, &mut seen.meta).await;
        let mut log = std::mem::take(&mut *log.lock().unwrap_or_else(PoisonError::into_inner));
        let hook_calls = seen
            .files
            .iter()
            .filter(|(name, _)| *name == store::HOOKS)
            .flat_map(|(_, lines)| hooks::from_lines(lines));
        log.extend(hook_calls.map(|call| converter().hook_lines(&call)));
        LogWatcher::recount(run, log.as_bytes());
        seen.files.push((store::LOG, log.into_bytes()));
        Ok(session?.require_started(run)?)
    }

    async fn with_ci(
        &self,
        recorder: Option<Recorder>,
        scan: Scan,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let Self { run, services, .. } = self;
        let operator = Operator {
            run,
            console: &services.console,
            installation: None,
            log: ci::LOG,
        };
        operator.before().await?;
        match run.scenario.ci_session {
            true => self.between_start_and_finish(recorder, scan, seen).await?,
            false => self.under_ci_exec(recorder, scan, seen).await?,
        }
        services.keep_forwarded(seen);
        operator.after().await?;
        Ok(services.keep_files(ci::LOG, seen).await?)
    }

    async fn between_start_and_finish(
        &self,
        recorder: Option<Recorder>,
        scan: Scan,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let Self {
            run,
            guest,
            services:
                BeaconServices {
                    console,
                    forwarding,
                    ..
                },
            watcher,
        } = self;
        let exports = ci::start(console, forwarding).await?;
        let following = watcher.follow(guest, ci::LOG).await?;
        let command = Command::new(User::Agent, LAUNCHER).envs(&exports);
        session::hold(run, guest, command, recorder, seen)
            .await?
            .require_started(run)?;
        run.phase(Phase::Settle, None);
        match console
            .run(&ci::finish(run.agent_name(), forwarding, &exports))
            .await
        {
            Ok(_) | Err(Fault::Hung(_)) => drop(following),
            Err(fault) => return Err(fault),
        }
        probe_sentinel(run, guest, &mut seen.meta).await;
        keep_log(run, log::collect(guest, ci::LOG).await?, scan, seen).await;
        Ok(())
    }

    async fn under_ci_exec(
        &self,
        recorder: Option<Recorder>,
        scan: Scan,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let Self {
            run,
            guest,
            services,
            watcher,
        } = self;
        let following = watcher.follow(guest, ci::LOG).await?;
        let command = ci::exec(run.agent_name(), &services.forwarding, LAUNCHER);
        let session = session::hold(run, guest, command.clone(), recorder, seen).await;
        drop(following);
        // `ci exec` flushes its collector before it returns, so the log is final.
        run.phase(Phase::Settle, None);
        let ((), log) = tokio::join!(
            probe_sentinel(run, guest, &mut seen.meta),
            log::collect(guest, ci::LOG)
        );
        let (session, log) = match (session, log) {
            (Ok(session), log) => (session, log?),
            (Err(problem), log) => {
                seen.files.extend(log.ok().map(|log| (store::LOG, log)));
                return Err(problem.into());
            }
        };
        services.console.note(&command, &session.output);
        if !session.started {
            console::require_known(&command, &session.output)?;
        }
        let conduct = &mut seen.meta.conduct;
        if session.outlasted_agent {
            conduct.hung.push(format!(
                "`beacon ci exec` did not end within {} s of the agent",
                session::HANG.as_secs()
            ));
        } else {
            conduct.shutdown_ms = session
                .lingered
                .and_then(|time| time.as_millis().try_into().ok());
            conduct.ci_exec_rc = Some(session.output.code);
        }
        if !session.output.succeeded() {
            conduct.ci_exec_error = Some(session.output.summary());
            seen.files
                .push((store::CI_EXEC_OUTPUT, session.output.text().into_bytes()));
        }
        keep_log(run, log, scan, seen).await;
        if session.started {
            Ok(())
        } else {
            Err(Fault::Beacon(ci::never_started(&session.output)))
        }
    }

    async fn with_install(
        &self,
        plan: &Install,
        recorder: Option<Recorder>,
        scan: Scan,
        seen: &mut Observations,
    ) -> Result<(), Fault> {
        let Self {
            run,
            guest,
            services,
            watcher,
        } = self;
        let (installation, unpacked) = tokio::join!(
            services.install(plan, run.agent().beacon_word(), &mut seen.meta),
            unpack_agent(run, guest)
        );
        unpacked?;
        let installation = installation?;
        let (console, log) = (&services.console, &installation.log_path);
        let operator = Operator {
            run,
            console,
            installation: Some(&installation),
            log,
        };
        operator.before().await?;
        let following = watcher.follow(guest, &installation.log_path).await?;
        let session = session::hold(
            run,
            guest,
            Command::new(User::Agent, LAUNCHER),
            recorder,
            seen,
        )
        .await?;
        session.require_started(run)?;
        run.phase(Phase::Settle, None);
        probe_sentinel(run, guest, &mut seen.meta).await;
        seen.meta.guest.log_access = aftermath::log_access(guest, &installation.log_path).await;
        let settled = async {
            flush::await_timer(session.sent, watcher.otlp_events()).await;
            services.await_retries().await;
        };
        run.common.cores.resting(settled).await;
        let log = flush::final_log(&installation, session.sent, &mut seen.meta).await?;
        services.keep_forwarded(seen);
        seen.meta.guest.log_rotated = log::was_rotated(guest, &installation.log_path)
            .await?
            .into();
        drop(following);
        let ((), footprint) = tokio::join!(
            keep_log(run, log, scan, seen),
            probes::footprint(&installation)
        );
        seen.meta
            .note("collector_footprint", footprint.unwrap_or_default());
        operator.after().await?;
        services.keep_files(&installation.log_path, seen).await?;
        for probe in Probe::wanted(plan) {
            run.phase(Phase::Probes, Some(probe.into()));
            // Beacon waits 10 s for a collector that never listens.
            let _rest = (probe == Probe::Rollback).then(|| run.common.cores.rest());
            probes::probe(&installation, probe, &mut seen.meta).await;
        }
        // Probes that saw nothing because the guest died must not read as mere warnings.
        guest
            .require(
                "the guest did not outlast the probes",
                &Command::new(User::Agent, ["true"]),
            )
            .await?;
        Ok(())
    }
}
