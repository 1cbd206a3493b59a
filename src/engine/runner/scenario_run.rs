//! Runs a scenario with a real agent in its guest. The steps depend on what collects the agent's
//! telemetry: the reference collector (our own small substitute for Beacon), `beacon ci`, or an
//! installed Beacon.
//!
//! In each case, the tap records the telemetry that the agent sends, unless the user turned it
//! off. After the session we check the sentinel, a file in which the agent must leave a random word
//! to show that it really did its task.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::task::AbortOnDropHandle;

use super::final_collection::{describe_log_permissions, scan_and_save_log};
use super::launcher::LAUNCH_COMMAND;
use super::log_watcher::BeaconLogWatcher;
use super::observations::RunObservations;
use super::operations::OperationRunner;
use super::recorders::TapRecorder;
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::session::{AgentSessionOutcome, run_session};
use super::session_wait::MAX_WAIT_AFTER_AGENT;
use super::workspace::{self, probe_sentinel};
use crate::base::error::Result;
use crate::beacon::install::{BeaconInstallation, InstallProbe, flush, probes};
use crate::beacon::reference::ReferenceCollector;
use crate::beacon::scan::PendingRuleScan;
use crate::beacon::{GuestStepError, ci, command_runner, log};
use crate::engine::events::RunPhase;
use crate::format::scenario::{DEFAULT_COLLECTOR_PORTS, InstallSettings};
use crate::guest::provider::{GuestCommand, GuestConnection, GuestUser};
use crate::store;
use crate::store::meta::RunMeta;

/// Sets up the guest, runs the agent's session, and adds the evidence to `observations`. Evidence
/// that was collected before an error stays there.
pub async fn run_scenario(
    run: &ActiveRun,
    services: &BeaconServices<'_>,
    observations: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let guest = services.guest();
    run.report_phase(RunPhase::Setup, None);
    let (tap, ()) = tokio::try_join!(
        TapRecorder::start(run, guest, observations.tapped_exports.clone()),
        workspace::set_up(run, guest, &mut observations.meta)
    )?;

    let prepared = PreparedGuest {
        run,
        guest,
        services,
        log_watcher: BeaconLogWatcher::new(run),
    };
    let Some(binaries) = run.environment().build.binaries() else {
        return prepared.run_with_reference(tap, observations).await;
    };

    // `beacon scan` will check the final log against Beacon's threat rules. It starts early so that
    // it compiles those rules while the agent works.
    let scan = PendingRuleScan::start(guest, binaries.rules_archive.as_ref()).await?;
    match &run.scenario.install {
        Some(settings) => {
            prepared
                .run_with_install(settings, tap, scan, observations)
                .await
        }
        None => prepared.run_with_ci(tap, scan, observations).await,
    }
}

/// A guest whose work directory is set up, and which is ready for Beacon and the agent.
struct PreparedGuest<'a> {
    run: &'a ActiveRun,
    guest: &'a GuestConnection,
    services: &'a BeaconServices<'a>,
    log_watcher: BeaconLogWatcher,
}

impl PreparedGuest<'_> {
    /// Runs the session without Beacon. The reference collector, which runs on the host, writes the
    /// log instead.
    async fn run_with_reference(
        &self,
        tap: Option<TapRecorder>,
        observations: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, guest, .. } = self;
        let shared_log = Arc::new(Mutex::new(String::new()));
        let _collector = self.serve_reference_collector(shared_log.clone()).await?;

        let telemetry_variables = run.agent().reference_telemetry_environment();
        let command = launch_command().envs(telemetry_variables.iter().copied());
        let session = run_session(run, guest, command, tap, observations).await;
        probe_sentinel(run, guest, &mut observations.meta).await;

        // The log is saved even if the session failed.
        let mut log =
            std::mem::take(&mut *shared_log.lock().unwrap_or_else(PoisonError::into_inner));
        // Hook calls yield log lines only for an agent that exports no OTLP.
        for hook_run in observations.hook_runs() {
            log.push_str(&run.new_reference_converter().hook_lines(&hook_run));
        }
        if !run.agent().telemetry_profile().has_reader {
            let transcript = String::from_utf8_lossy(&observations.transcript);
            log = run.new_reference_converter().transcript_lines(&transcript);
        }
        BeaconLogWatcher::report_final_tally(run, log.as_bytes());
        observations.add_file(store::LOG, log.into_bytes());

        session?.require_started(run)?;
        Ok(())
    }

    /// Serves the reference collector on the guest's OTLP ports until the returned handle is
    /// dropped. Its events are appended to `log`.
    async fn serve_reference_collector(
        &self,
        log: Arc<Mutex<String>>,
    ) -> Result<AbortOnDropHandle<()>> {
        let log_watcher = self.log_watcher.clone();
        let collector = ReferenceCollector::new(self.run.new_reference_converter(), move |lines| {
            log_watcher.feed(lines.as_bytes());
            let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
            log.push_str(&lines);
        });

        let (grpc_listener, http_listener) = tokio::try_join!(
            self.guest.listen(DEFAULT_COLLECTOR_PORTS.grpc),
            self.guest.listen(DEFAULT_COLLECTOR_PORTS.http)
        )?;
        let grpc_connections = futures_util::stream::unfold(grpc_listener, async |mut listener| {
            let connection = listener.accept().await?;
            Some((connection, listener))
        });
        let http_server = axum::serve(http_listener, collector.clone().http_router());

        let task = tokio::spawn(async {
            let _ = tokio::join!(collector.serve_grpc(grpc_connections), http_server);
        });
        Ok(AbortOnDropHandle::new(task))
    }

    /// Runs the session with `beacon ci`, between the scenario's `before` and `after` steps.
    async fn run_with_ci(
        &self,
        tap: Option<TapRecorder>,
        scan: PendingRuleScan,
        observations: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, services, .. } = self;
        let operations = OperationRunner {
            run,
            services,
            installation: None,
            log_path: ci::LOG_PATH,
        };
        operations.run_before_steps().await?;

        if run.scenario.ci_session {
            self.run_between_ci_start_and_finish(tap, scan, observations)
                .await?;
        } else {
            self.run_under_ci_exec(tap, scan, observations).await?;
        }
        services.save_forwarded_requests(observations);

        operations.run_after_steps(observations).await?;
        services
            .save_written_files(ci::LOG_PATH, observations)
            .await?;
        Ok(())
    }

    /// Runs `beacon ci start`, the agent, and `beacon ci finish` as three separate commands.
    async fn run_between_ci_start_and_finish(
        &self,
        tap: Option<TapRecorder>,
        scan: PendingRuleScan,
        observations: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, guest, .. } = self;
        let command_runner = &self.services.command_runner;
        let forwarding = &self.services.forwarding;

        let ci_variables = ci::start(command_runner, forwarding).await?;
        let log_follower = self.log_watcher.follow(guest, ci::LOG_PATH).await?;
        let command = launch_command().envs(&ci_variables);
        let session = run_session(run, guest, command, tap, observations).await?;
        session.require_started(run)?;

        run.report_phase(RunPhase::Settle, None);
        let finish_command = ci::finish_command(run.agent_name(), forwarding, &ci_variables);
        match command_runner.run(&finish_command).await {
            // The command runner has recorded a hang, and the log can still be judged.
            Ok(_) | Err(GuestStepError::BeaconHung(_)) => {}
            Err(error) => return Err(error),
        }
        drop(log_follower);

        probe_sentinel(run, guest, &mut observations.meta).await;
        let log = log::collect(guest, ci::LOG_PATH).await?;
        scan_and_save_log(run, log, scan, observations).await;
        Ok(())
    }

    /// Runs the agent as the child of `beacon ci exec`.
    async fn run_under_ci_exec(
        &self,
        tap: Option<TapRecorder>,
        scan: PendingRuleScan,
        observations: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, guest, .. } = self;
        let services = self.services;

        let log_follower = self.log_watcher.follow(guest, ci::LOG_PATH).await?;
        let command = ci::exec_command(run.agent_name(), &services.forwarding, LAUNCH_COMMAND);
        let session = run_session(run, guest, command.clone(), tap, observations).await;
        drop(log_follower);

        // `ci exec` flushes its collector before it returns, so the log is final.
        run.report_phase(RunPhase::Settle, None);
        let ((), log) = tokio::join!(
            probe_sentinel(run, guest, &mut observations.meta),
            log::collect(guest, ci::LOG_PATH)
        );
        // If the session failed, the log is still saved where possible, and the session's error is
        // the one reported.
        let session = match session {
            Ok(session) => session,
            Err(error) => {
                if let Ok(log) = log {
                    observations.add_file(store::LOG, log);
                }
                return Err(error.into());
            }
        };
        let log = log?;

        let output = &session.output;
        services.command_runner.record_command(&command, output);
        if !session.launcher_started {
            // Beacon may have rejected our arguments, which means that the build is too old.
            command_runner::require_supported_arguments(&command, output)?;
        }
        record_ci_exec_exit(&session, observations);
        scan_and_save_log(run, log, scan, observations).await;

        if !session.launcher_started {
            let message = ci::never_started_message(output);
            return Err(GuestStepError::BeaconFailed(message));
        }
        Ok(())
    }

    /// Installs Beacon, runs the agent beside it, and then runs the install probes: experiments
    /// such as reinstalling or uninstalling.
    async fn run_with_install(
        &self,
        settings: &InstallSettings,
        tap: Option<TapRecorder>,
        scan: PendingRuleScan,
        observations: &mut RunObservations,
    ) -> Result<(), GuestStepError> {
        let Self { run, guest, .. } = self;
        let services = self.services;

        let harness = run.agent().harness_flag_value();
        let installation = services
            .install(settings, harness, &mut observations.meta)
            .await?;
        let log_path = &installation.log_path;
        let operations = OperationRunner {
            run,
            services,
            installation: Some(&installation),
            log_path,
        };
        operations.run_before_steps().await?;

        let log_follower = self.log_watcher.follow(guest, log_path).await?;
        let session = run_session(run, guest, launch_command(), tap, observations).await?;
        session.require_started(run)?;

        run.report_phase(RunPhase::Settle, None);
        probe_sentinel(run, guest, &mut observations.meta).await;
        let log = self
            .collect_settled_log(&installation, session.expected_events, observations)
            .await?;
        drop(log_follower);

        let ((), resource_usage) = tokio::join!(
            scan_and_save_log(run, log, scan, observations),
            probes::measure_collector_resources(&installation)
        );
        observations
            .meta
            .set_note("collector_footprint", resource_usage.unwrap_or_default());

        operations.run_after_steps(observations).await?;
        services.save_written_files(log_path, observations).await?;
        self.run_install_probes(settings, &installation, &mut observations.meta)
            .await?;
        Ok(())
    }

    /// Waits for an installed collector to write and forward its events, forces a flush, and
    /// returns the final log. Also records the log's permissions, whether it was rotated, and what
    /// was forwarded.
    async fn collect_settled_log(
        &self,
        installation: &BeaconInstallation<'_>,
        expected_events: Option<u64>,
        observations: &mut RunObservations,
    ) -> Result<Vec<u8>, GuestStepError> {
        let log_path = &installation.log_path;
        let reader = installation.installing_user();
        observations.meta.guest.log_access =
            describe_log_permissions(self.guest, reader, log_path).await;

        let wait_for_collector = async {
            let logged_count = self.log_watcher.subscribe_to_otlp_count();
            flush::wait_for_timed_flush(expected_events, logged_count).await;
            self.services.wait_for_forwarding_retries().await;
        };
        let idle_runs = &self.run.context.idle_runs;
        idle_runs.idle_while(wait_for_collector).await;

        let meta = &mut observations.meta;
        let log = flush::flush_and_collect_log(installation, expected_events, meta).await?;
        self.services.save_forwarded_requests(observations);
        observations.meta.guest.log_rotated = log::was_rotated(self.guest, log_path).await?.into();
        Ok(log)
    }

    /// Runs the install probes that `settings` asks for, and records their results. Returns an
    /// error if the guest is no longer alive afterwards.
    async fn run_install_probes(
        &self,
        settings: &InstallSettings,
        installation: &BeaconInstallation<'_>,
        meta: &mut RunMeta,
    ) -> Result<()> {
        for probe in InstallProbe::requested_by(settings) {
            self.run.report_phase(RunPhase::Probes, Some(probe.into()));
            // In the rollback probe, Beacon waits 10 s for a collector that never listens. Marking
            // the run as idle lets the batch start another one meanwhile.
            let is_mostly_waiting = probe == InstallProbe::Rollback;
            let _idle_guard = is_mostly_waiting.then(|| self.run.context.idle_runs.mark_idle());
            probes::run_probe(installation, probe, meta).await;
        }

        // A probe that observes nothing yields only a warning. If that is because the guest died,
        // the run must fail with an error instead.
        let liveness_check = GuestCommand::new(GuestUser::Agent, ["true"]);
        self.guest
            .run_checked(
                "the guest stopped during the install checks",
                &liveness_check,
            )
            .await?;
        Ok(())
    }
}

/// Returns the command that starts the agent directly, without `beacon ci exec` around it.
fn launch_command() -> GuestCommand {
    GuestCommand::new(GuestUser::Agent, LAUNCH_COMMAND)
}

/// Records how `beacon ci exec` ended: that it hung, or else its exit code and shutdown time. Its
/// output is saved if it failed.
fn record_ci_exec_exit(session: &AgentSessionOutcome, observations: &mut RunObservations) {
    let output = &session.output;
    let conduct = &mut observations.meta.conduct;
    if session.outlasted_agent {
        conduct.hung.push(format!(
            "`beacon ci exec` did not end within {} s of the agent",
            MAX_WAIT_AFTER_AGENT.as_secs()
        ));
    } else {
        conduct.shutdown_ms = session
            .time_after_last_export
            .and_then(|time| time.as_millis().try_into().ok());
        conduct.ci_exec_rc = Some(output.exit_code);
    }

    if !output.succeeded() {
        conduct.ci_exec_error = Some(output.summary());
        observations.add_file(store::CI_EXEC_OUTPUT, output.combined_text().into_bytes());
    }
}
