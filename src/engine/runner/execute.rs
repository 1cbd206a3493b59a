//! Executes one run from start to finish: starts its guest, collects the evidence, saves it, and
//! has the judge (which reads only the saved files) give a verdict. The guest is destroyed however
//! the run ends, unless the user asked to keep it and did not cancel the run.

use std::time::Instant;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::batch_context::KEPT_SANDBOX_LIFETIME;
use super::coverage_counters;
use super::host_snapshot::HostSnapshot;
use super::observations::{CANNOT_SAVE_FIX, RunObservations};
use super::planned_job::JobInput;
use super::replay::run_replay;
use super::run::ActiveRun;
use super::scenario_run::run_scenario;
use super::services::BeaconServices;
use super::snapshot::run_snapshot;
use super::stand_in::run_stand_in;
use crate::analysis::judge::judge;
use crate::base::cache::run_blocking;
use crate::base::error::{Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::GuestStepError;
use crate::beacon::coverage_counters::enable_in_guest;
use crate::engine::events::{RunEvent, RunPhase};
use crate::format::scenario::EARLIER_BUILD_DIRECTORY;
use crate::guest::model::inert_shell;
use crate::guest::provider::{GuestSpec, RunningGuest};
use crate::store::history::run_name;
use crate::store::meta::{FORMAT_VERSION, ObservedFlag, RunInfo, RunMeta, RunState};
use crate::store::{self, ActiveRunDirectory, JudgedRun, RunEvidence, SavedRun};

/// How a job that was started has ended.
pub(super) enum JobEnding {
    /// The run was saved and has a verdict. That includes runs that were aborted or interrupted.
    Judged(Box<JudgedRun>),
    /// The Beacon build turned out to be too old for the scenario, and the run was discarded.
    Skipped(UserError),
    /// The run could not be saved or judged.
    Lost(UserError),
}

/// The ending of a run, and what the run spent on the model.
pub(super) struct ExecutedRun {
    pub ending: JobEnding,
    pub model_cost_usd: f64,
}

impl ExecutedRun {
    /// Returns the result of a run that has no verdict because of `error`.
    pub fn lost(error: UserError, model_cost_usd: f64) -> Self {
        Self {
            ending: JobEnding::Lost(error),
            model_cost_usd,
        }
    }
}

/// Executes `run`, and saves it in `directory`. A run that is cancelled is still saved, with the
/// evidence that it had collected.
pub(super) async fn execute_run(
    run: ActiveRun,
    directory: ActiveRunDirectory,
    cancel: CancellationToken,
) -> ExecutedRun {
    let observations = match observe_run(&run, &directory, &cancel).await {
        Ok(observations) => observations,
        Err(ending) => {
            return ExecutedRun {
                ending,
                model_cost_usd: 0.0,
            };
        }
    };
    let model_cost_usd = observations.meta.session.cost_usd.unwrap_or_default();

    run.report_phase(RunPhase::Judge, None);
    let judged = run_blocking(move || save_and_judge(&run, observations, &directory)).await;
    match judged.suggest_fix(CANNOT_SAVE_FIX) {
        Ok(judged) => ExecutedRun {
            ending: JobEnding::Judged(Box::new(judged)),
            model_cost_usd,
        },
        Err(error) => ExecutedRun::lost(error, model_cost_usd),
    }
}

/// Saves the evidence and the verdict. The judge reads the evidence back from disk, so that a later
/// `verify` command reaches the same verdict.
fn save_and_judge(
    run: &ActiveRun,
    observations: RunObservations,
    directory: &ActiveRunDirectory,
) -> Result<JudgedRun> {
    observations.save(directory, &run.key_finder)?;

    let saved_run = SavedRun::open(directory.path())?;
    let judgement = judge(
        &RunEvidence::read(&saved_run)?,
        &run.job.entry.scenario,
        &run.context.gaps_and_mappings,
        &run.context.options.judge,
    )?;
    // The fingerprint is a summary of the log, by which this run is later compared with others.
    saved_run.save_verdict(&judgement.verdict, &judgement.fingerprint)?;

    Ok(JudgedRun {
        dir: saved_run.path,
        verdict: judgement.verdict,
        meta: saved_run.meta,
        // Only `verify` sets this, to say which copy of the scenario it used.
        scenario_source: None,
    })
}

/// Runs the job in a guest, and returns the evidence, which also records any failure. An error
/// means that there is nothing to judge, and says how the job ended instead.
async fn observe_run(
    run: &ActiveRun,
    directory: &ActiveRunDirectory,
    cancel: &CancellationToken,
) -> Result<RunObservations, JobEnding> {
    let started_at = Instant::now();
    let mut observations = begin_run(run, directory).map_err(JobEnding::Lost)?;
    let home = &run.environment().directories.home;
    let host_before = HostSnapshot::take(home).await;

    // Cancelling drops the future. The guest's handle, `sandbox`, is stored outside it so that the
    // guest can still be destroyed afterwards.
    let mut sandbox = None;
    let guest_name = run_name(directory.path());
    let work = run_in_new_guest(run, guest_name, &mut sandbox, &mut observations);
    let result = cancel.run_until_cancelled(work).await;

    let meta = &mut observations.meta;
    let was_cancelled = result.is_none();
    meta.run.state = Some(if was_cancelled {
        RunState::Interrupted
    } else {
        RunState::Finished
    });
    let mut infrastructure_error = None;
    let mut skip_reason = None;
    match result {
        Some(Err(GuestStepError::Infrastructure(error))) => infrastructure_error = Some(error),
        Some(Err(GuestStepError::BuildTooOld(error))) => skip_reason = Some(error),
        Some(Err(GuestStepError::BeaconFailed(message) | GuestStepError::BeaconHung(message))) => {
            // `conduct` records how Beacon behaved. Its failure is evidence to judge, and does not
            // abort the run.
            meta.conduct.failure = Some(message);
        }
        Some(Ok(())) | None => {}
    }

    if let Some(sandbox) = sandbox {
        meta.set_note("instance", sandbox.machine.id());
        if let Some(error) = &mut infrastructure_error
            && let Some(exit_reason) = sandbox.machine.exit_reason().await
        {
            error.what = format!("{} ({exit_reason})", error.what);
        }
        let released = if run.context.options.keep_sandbox && !was_cancelled {
            keep_sandbox(run, sandbox).await
        } else {
            sandbox.destroy().await
        };
        // A failure to release the guest aborts the run too, but an earlier error is preferred.
        infrastructure_error = infrastructure_error.or(released.err());
    }

    if let Some(error) = infrastructure_error {
        meta.run.state = Some(RunState::Aborted);
        meta.run.error = Some(error.what);
        meta.run.error_fix = error.fix;
    } else if let Some(reason) = skip_reason {
        directory.discard();
        return Err(JobEnding::Skipped(reason));
    }

    record_gateway_cost(run, meta).await;
    let host_after = HostSnapshot::take(home).await;
    meta.safety.host_state = Some(host_before.compare(&host_after));
    meta.run.duration_ms = started_at.elapsed().as_millis().try_into().ok();
    Ok(observations)
}

/// Writes a `meta.json` that marks the run as running, reports the start, and returns the first
/// observations.
fn begin_run(run: &ActiveRun, directory: &ActiveRunDirectory) -> Result<RunObservations> {
    let mut observations = RunObservations::new(initial_meta(run));
    directory
        .write_meta(&observations.meta)
        .suggest_fix(CANNOT_SAVE_FIX)?;
    observations.add_file(store::SCENARIO, run.job.entry.text.clone().into_bytes());

    run.event_sender.send(RunEvent::Started {
        job: run.id,
        dir: directory.path().to_owned(),
    });
    run.report_phase(RunPhase::Start, None);
    Ok(observations)
}

/// Returns the metadata that is known before the guest starts.
fn initial_meta(run: &ActiveRun) -> RunMeta {
    let environment = run.environment();
    let job = &run.job;

    let mut meta = RunMeta::default();
    match &job.input {
        JobInput::Replay(recording) => meta = recording.inherited_meta(),
        JobInput::StandIn(_) | JobInput::Snapshot(_) => {}
        JobInput::Session { .. } => {
            if environment.model.key().is_some() {
                meta.safety.key_searched = ObservedFlag::Yes;
            }
            environment.model.record_in_meta(&mut meta);
        }
    }

    environment.build.record_in_meta(&mut meta);
    meta.build.upgraded_from = job.earlier_build.as_ref().map(ToString::to_string);
    meta.build.rules_absent = find_absent_threat_rules(run);
    meta.set_note("platform", run.scenario.platform);

    let scenario_path = job.entry.source.path();
    meta.run = RunInfo {
        format_version: Some(FORMAT_VERSION),
        state: Some(RunState::Running),
        scenario: Some(run.scenario.id.clone()),
        scenario_file: scenario_path.map(|path| path.display().to_string()),
        replaces_shipped: run.scenario.replaces_shipped.clone(),
        own_assertions: job.entry.own_assertions.clone(),
        canary: Some(run.canary.clone()),
        batch: Some(run.context.batch_name.clone()),
        started_at: Some(Timestamp::now()),
        retry_of: job.retry_of.clone(),
        ..meta.run
    };
    meta.set_agent(job.agent_release());
    if !run.agent().telemetry_profile().has_reader {
        let file = run.agent().file();
        meta.setup.agent_logged_as = Some(file.logged_as.clone());
        meta.setup.failures_recognised = file.failure.is_some().into();
    }
    meta.setup.provider = Some(environment.chosen_provider.kind.to_string());
    meta.setup.via = Some(job.mode);
    meta
}

/// Returns the threat rules (Beacon's detection rules) that the scenario names, but that the Beacon
/// build does not have.
fn find_absent_threat_rules(run: &ActiveRun) -> Vec<String> {
    let Some(binaries) = run.environment().build.binaries() else {
        return Vec::new();
    };

    // `detects` lists the rules that must fire, and `never_detects` those that must not.
    let mut rule_ids = run.scenario.detects.clone();
    rule_ids.extend_from_slice(&run.scenario.never_detects);
    binaries.absent_rules(&rule_ids)
}

/// Starts a guest, stores it in `sandbox_slot` for the caller to release, and runs the job in it.
/// The job is a session with a real agent, a stand-in (payload files in place of an agent), a
/// snapshot, or a replay (what the agent of a saved run sent).
async fn run_in_new_guest(
    run: &ActiveRun,
    guest_name: String,
    sandbox_slot: &mut Option<RunningGuest>,
    observations: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let environment = run.environment();
    let spec = prepare_guest_spec(run, guest_name)?;
    let event_sender = run.event_sender.clone();
    let job = run.id;
    let progress = ProgressReporter::new(move |update| {
        event_sender.send_unless_backlogged(RunEvent::Provider { job, update });
    });

    let sandbox = sandbox_slot.insert(environment.provider().start(&spec, &progress).await?);
    tracing::debug!(guest = sandbox.machine.id(), "the guest is up");
    if environment.instrumented_build.is_some() {
        enable_in_guest(&mut sandbox.connection, spec.requirement).await?;
    }

    let services = BeaconServices::start(run, &sandbox.connection).await?;
    let result = match &run.job.input {
        JobInput::Session { .. } => run_scenario(run, &services, observations).await,
        JobInput::StandIn(stand_in) => run_stand_in(run, &services, stand_in, observations).await,
        JobInput::Snapshot(scope) => run_snapshot(run, &services, scope, observations)
            .await
            .map_err(GuestStepError::from),
        JobInput::Replay(recording) => run_replay(run, &services, recording, observations).await,
    };

    // The recorded commands and the coverage are saved even if the run failed.
    services.finish(observations);
    if let Some(build) = &environment.instrumented_build {
        coverage_counters::save(build, &sandbox.connection, spec.requirement, observations).await;
    }
    result
}

/// Describes the guest that the run needs, including each executable to place in it.
fn prepare_guest_spec(run: &ActiveRun, name: String) -> Result<GuestSpec> {
    let environment = run.environment();

    let mut executables = Vec::new();
    if let JobInput::Session { agent, .. } = &run.job.input {
        executables.extend_from_slice(&agent.guest_files);
    }
    executables.extend(environment.build.guest_tools());
    if let Some(earlier_build) = &run.job.earlier_build {
        executables.extend(earlier_build.guest_tools_in(EARLIER_BUILD_DIRECTORY));
    }
    if run.scenario.inert_shell {
        let cache_folder = &environment.directories.cache;
        executables.push(inert_shell::prepare_executable(cache_folder)?);
    }

    // The secret would open the guest's network, and a snapshot runs commands that nobody has chosen.
    let provider_secret = environment
        .model
        .provider_secret()
        .filter(|_| run.scenario.snapshot.is_none());
    Ok(GuestSpec {
        name,
        requirement: run.job.guest_requirement(),
        arch: environment.arch,
        executables,
        lifetime: run.context.guest_lifetime(&run.job),
        provider_secret: provider_secret.map(str::to_owned),
    })
}

/// Leaves the guest running for the user to inspect, and reports until when.
async fn keep_sandbox(run: &ActiveRun, sandbox: RunningGuest) -> Result<()> {
    let sandbox_id = sandbox.machine.id().to_owned();
    let until = Timestamp::now() + KEPT_SANDBOX_LIFETIME;
    sandbox.keep_until(until).await?;

    run.event_sender.send(RunEvent::Kept {
        job: run.id,
        provider: run.environment().chosen_provider.kind,
        sandbox: sandbox_id,
        until,
    });
    Ok(())
}

/// Records what the live model cost: the higher of what the gateway metered and what the agent
/// reported. The gateway is the host's proxy to the live model, and nothing is recorded for a run
/// without one.
async fn record_gateway_cost(run: &ActiveRun, meta: &mut RunMeta) {
    let Some(gateway) = &run.gateway else {
        return;
    };
    let metered_usd = gateway.wait_for_total_usd().await;
    let reported_usd = meta.session.cost_usd.unwrap_or_default();
    meta.session.cost_usd = Some(metered_usd.max(reported_usd));
    meta.session.unpriced_model = gateway.unpriced_model();
}
