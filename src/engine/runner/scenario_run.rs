//! The steps of a scenario in its guest, for each way of running Beacon.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::task::AbortOnDropHandle;

use super::final_collection::{self, scan_and_save_log};
use super::launcher::{LAUNCH_COMMAND, unpack_agent};
use super::observations::RunObservations;
use super::operations::OperationRunner;
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::session::{self, TapRecorder};
use super::watchers::BeaconLogWatcher;
use super::workspace::{self, probe_sentinel};
use crate::base::error::Result;
use crate::beacon::install::probes;
use crate::beacon::install::{InstallProbe, flush};
use crate::beacon::reference::{ReferenceCollector, ReferenceEventConverter};
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GuestStepError, ci, command_runner, log};
use crate::engine::events::RunPhase;
use crate::format::scenario::{DEFAULT_COLLECTOR_PORTS, InstallSettings};
use crate::guest::provider::{Guest, GuestCommand, GuestUser};
use crate::guest::tap::hook_recorder;
use crate::store;
use crate::store::meta::REFERENCE_HOSTNAME;

pub async fn run_scenario(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    seen: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let guest = services.console.guest;
    run.report_phase(RunPhase::Setup, None);
    let (recorder, ()) = tokio::try_join!(
        TapRecorder::start(run, guest, seen.otlp.clone()),
        workspace::set_up(run, guest, &mut seen.meta)
    )?;
    // Where Beacon is installed, the agent is unpacked meanwhile.
    if run.scenario.install.is_none() || run.context.testbed.build.binaries().is_none() {
        unpack_agent(run, guest).await?;
    }
    let stage = PreparedGuest {
        run,
        guest,
        services,
        watcher: BeaconLogWatcher::new(run),
    };
    let Some(binaries) = run.context.testbed.build.binaries() else {
        return stage.with_reference(recorder, seen).await;
    };
    let scan = PendingRuleScan::start(guest, binaries.rules_archive.as_ref()).await?;
    match &run.scenario.install {
        Some(plan) => stage.with_install(plan, recorder, scan, seen).await,
        None => stage.with_ci(recorder, scan, seen).await,
    }
}

/// A guest that is ready for Beacon and the agent.
struct PreparedGuest<'a> {
    run: &'a ActiveRun,
    guest: &'a Guest,
    services: &'a BeaconServices<'a>,
    watcher: BeaconLogWatcher,
}

impl PreparedGuest<'_> {
    async fn with_reference(
        &self,
        recorder: Option<TapRecorder>,
        seen: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, guest, .. } = self;
        let log = Arc::new(Mutex::new(String::new()));
        let (written, watcher) = (log.clone(), self.watcher.clone());
        let converter =
            || ReferenceEventConverter::new(run.agent_name(), REFERENCE_HOSTNAME, "agent");
        let collector = ReferenceCollector::new(converter(), move |lines| {
            watcher.feed(lines.as_bytes());
            written
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push_str(&lines);
        });
        let (grpc, http) = tokio::try_join!(
            guest.listen(DEFAULT_COLLECTOR_PORTS.grpc),
            guest.listen(DEFAULT_COLLECTOR_PORTS.http)
        )?;
        let connections =
            futures_util::stream::unfold(grpc, async |mut port| Some((port.accept().await?, port)));
        let http = axum::serve(http, collector.clone().http_router());
        let _servers = AbortOnDropHandle::new(tokio::spawn(async {
            tokio::join!(collector.serve_grpc(connections), http)
        }));

        let command = GuestCommand::new(GuestUser::Agent, LAUNCH_COMMAND).envs(
            run.agent()
                .reference_telemetry_environment()
                .iter()
                .copied(),
        );
        let session = session::run_session(run, guest, command, recorder, seen).await;
        probe_sentinel(run, guest, &mut seen.meta).await;
        let mut log = std::mem::take(&mut *log.lock().unwrap_or_else(PoisonError::into_inner));
        let hook_calls = seen
            .files
            .iter()
            .filter(|(name, _)| *name == store::HOOKS)
            .flat_map(|(_, lines)| hook_recorder::parse_hook_runs(lines));
        log.extend(hook_calls.map(|call| converter().hook_lines(&call)));
        BeaconLogWatcher::report_final_tally(run, log.as_bytes());
        seen.files.push((store::LOG, log.into_bytes()));
        Ok(session?.require_started(run)?)
    }

    async fn with_ci(
        &self,
        recorder: Option<TapRecorder>,
        scan: PendingRuleScan,
        seen: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, services, .. } = self;
        let operator = OperationRunner {
            run,
            console: &services.console,
            installation: None,
            log_path: ci::LOG_PATH,
        };
        operator.run_before_steps().await?;
        match run.scenario.ci_session {
            true => self.between_start_and_finish(recorder, scan, seen).await?,
            false => self.under_ci_exec(recorder, scan, seen).await?,
        }
        services.save_forwarded_requests(seen);
        operator.run_after_steps().await?;
        Ok(services.save_written_files(ci::LOG_PATH, seen).await?)
    }

    async fn between_start_and_finish(
        &self,
        recorder: Option<TapRecorder>,
        scan: PendingRuleScan,
        seen: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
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
        let following = watcher.follow(guest, ci::LOG_PATH).await?;
        let command = GuestCommand::new(GuestUser::Agent, LAUNCH_COMMAND).envs(&exports);
        session::run_session(run, guest, command, recorder, seen)
            .await?
            .require_started(run)?;
        run.report_phase(RunPhase::Settle, None);
        match console
            .run(&ci::finish_command(run.agent_name(), forwarding, &exports))
            .await
        {
            Ok(_) | Err(GuestStepError::BeaconHung(_)) => drop(following),
            Err(fault) => return Err(fault),
        }
        probe_sentinel(run, guest, &mut seen.meta).await;
        scan_and_save_log(run, log::collect(guest, ci::LOG_PATH).await?, scan, seen).await;
        Ok(())
    }

    async fn under_ci_exec(
        &self,
        recorder: Option<TapRecorder>,
        scan: PendingRuleScan,
        seen: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self {
            run,
            guest,
            services,
            watcher,
        } = self;
        let following = watcher.follow(guest, ci::LOG_PATH).await?;
        let command = ci::exec_command(run.agent_name(), &services.forwarding, LAUNCH_COMMAND);
        let session = session::run_session(run, guest, command.clone(), recorder, seen).await;
        drop(following);
        // `ci exec` flushes its collector before it returns, so the log is final.
        run.report_phase(RunPhase::Settle, None);
        let ((), log) = tokio::join!(
            probe_sentinel(run, guest, &mut seen.meta),
            log::collect(guest, ci::LOG_PATH)
        );
        let (session, log) = match (session, log) {
            (Ok(session), log) => (session, log?),
            (Err(problem), log) => {
                seen.files.extend(log.ok().map(|log| (store::LOG, log)));
                return Err(problem.into());
            }
        };
        services.console.record_command(&command, &session.output);
        if !session.launcher_started {
            command_runner::require_supported_arguments(&command, &session.output)?;
        }
        let conduct = &mut seen.meta.conduct;
        if session.outlasted_agent {
            conduct.hung.push(format!(
                "`beacon ci exec` did not end within {} s of the agent",
                session::MAX_WAIT_AFTER_AGENT.as_secs()
            ));
        } else {
            conduct.shutdown_ms = session
                .time_after_last_export
                .and_then(|time| time.as_millis().try_into().ok());
            conduct.ci_exec_rc = Some(session.output.exit_code);
        }
        if !session.output.succeeded() {
            conduct.ci_exec_error = Some(session.output.summary());
            seen.files.push((
                store::CI_EXEC_OUTPUT,
                session.output.combined_text().into_bytes(),
            ));
        }
        scan_and_save_log(run, log, scan, seen).await;
        if session.launcher_started {
            Ok(())
        } else {
            Err(GuestStepError::BeaconFailed(ci::never_started_message(
                &session.output,
            )))
        }
    }

    async fn with_install(
        &self,
        plan: &InstallSettings,
        recorder: Option<TapRecorder>,
        scan: PendingRuleScan,
        seen: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self {
            run,
            guest,
            services,
            watcher,
        } = self;
        let (installation, unpacked) = tokio::join!(
            services.install(plan, run.agent().harness_flag_value(), &mut seen.meta),
            unpack_agent(run, guest)
        );
        unpacked?;
        let installation = installation?;
        let (console, log) = (&services.console, &installation.log_path);
        let operator = OperationRunner {
            run,
            console,
            installation: Some(&installation),
            log_path: log,
        };
        operator.run_before_steps().await?;
        let following = watcher.follow(guest, &installation.log_path).await?;
        let session = session::run_session(
            run,
            guest,
            GuestCommand::new(GuestUser::Agent, LAUNCH_COMMAND),
            recorder,
            seen,
        )
        .await?;
        session.require_started(run)?;
        run.report_phase(RunPhase::Settle, None);
        probe_sentinel(run, guest, &mut seen.meta).await;
        seen.meta.guest.log_access =
            final_collection::describe_log_permissions(guest, &installation.log_path).await;
        let settled = async {
            flush::wait_for_timed_flush(session.expected_events, watcher.subscribe_to_otlp_count())
                .await;
            services.await_retries().await;
        };
        run.context.idle_runs.idle_while(settled).await;
        let log =
            flush::flush_and_collect_log(&installation, session.expected_events, &mut seen.meta)
                .await?;
        services.save_forwarded_requests(seen);
        seen.meta.guest.log_rotated = log::was_rotated(guest, &installation.log_path)
            .await?
            .into();
        drop(following);
        let ((), footprint) = tokio::join!(
            scan_and_save_log(run, log, scan, seen),
            probes::measure_collector_resources(&installation)
        );
        seen.meta
            .set_note("collector_footprint", footprint.unwrap_or_default());
        operator.run_after_steps().await?;
        services
            .save_written_files(&installation.log_path, seen)
            .await?;
        for probe in InstallProbe::requested_by(plan) {
            run.report_phase(RunPhase::Probes, Some(probe.into()));
            // Beacon waits 10 s for a collector that never listens.
            let _rest =
                (probe == InstallProbe::Rollback).then(|| run.context.idle_runs.mark_idle());
            probes::run_probe(&installation, probe, &mut seen.meta).await;
        }
        // Probes that saw nothing because the guest died must not read as mere warnings.
        guest
            .run_checked(
                "the guest did not outlast the probes",
                &GuestCommand::new(GuestUser::Agent, ["true"]),
            )
            .await?;
        Ok(())
    }
}
