//! One run, from its directory to its verdict. The guest is removed on every way out.

use std::time::Instant;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::host_snapshot::HostSnapshot;
use super::observations::RunObservations;
use super::plan::{BatchContext, JobInput, KEPT_SANDBOX_LIFETIME};
use super::run::ActiveRun;
use super::services::BeaconServices;
use super::{coverage_counters, replay, scenario_run, stand_in};
use crate::analysis::judge::judge;
use crate::base::error::{Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::beacon::GuestStepError;
use crate::beacon::coverage_counters::enable_in_guest;
use crate::engine::events::{RunEvent, RunPhase};
use crate::format::scenario::{EARLIER_BUILD_DIRECTORY, is_safe_id};
use crate::guest::model::inert_shell;
use crate::guest::provider::{GuestSpec, RunningSandbox};
use crate::store::meta::{FORMAT_VERSION, RunInfo, RunMeta, RunState};
use crate::store::{self, ActiveRunDirectory, JudgedRun, RunEvidence, SavedRun};

/// How a job ended.
pub(super) enum JobEnding {
    Judged(Box<JudgedRun>),
    /// The build turned out to be too old for the scenario.
    Skipped(UserError),
    /// The run could not even be saved.
    Lost(UserError),
}

/// Also gives the dollars that were spent on the model.
pub(super) async fn execute_run(
    run: ActiveRun,
    directory: ActiveRunDirectory,
    cancel: CancellationToken,
) -> (JobEnding, f64) {
    let seen = match observe(&run, &directory, &cancel).await {
        Ok(seen) => seen,
        Err(ending) => return (ending, 0.0),
    };
    let spent = seen.meta.session.cost_usd.unwrap_or_default();
    run.report_phase(RunPhase::Judge, None);
    let judged =
        crate::base::cache::run_blocking(move || save_and_judge(&run, seen, &directory)).await;
    match judged.suggest_fix("free some space, or give --out another folder") {
        Ok(judged) => (JobEnding::Judged(judged.into()), spent),
        Err(problem) => (JobEnding::Lost(problem), spent),
    }
}

fn save_and_judge(
    run: &ActiveRun,
    seen: RunObservations,
    directory: &ActiveRunDirectory,
) -> Result<JudgedRun> {
    seen.save(directory, &run.key_finder)?;
    let saved = SavedRun::open(directory.path())?;
    let judgement = judge(
        &RunEvidence::read(&saved)?,
        &run.job.entry.scenario,
        &run.context.standards,
        &run.context.options.judge,
    )?;
    saved.save_verdict(&judgement.verdict, &judgement.fingerprint)?;
    Ok(JudgedRun {
        dir: saved.path,
        verdict: judgement.verdict,
        meta: saved.meta,
        scenario_source: None,
    })
}

fn opening_meta(run: &ActiveRun) -> RunMeta {
    let BatchContext {
        testbed,
        batch_name: name,
        ..
    } = &*run.context;
    let mut meta = RunMeta::default();
    match &run.job.task {
        JobInput::Replay(recording) => meta = recording.inherited_meta(),
        JobInput::StandIn(_) => {}
        JobInput::Session { .. } => {
            meta.safety.key_searched = testbed.model.key().map(|_| true).into();
            testbed.model.record_in_meta(&mut meta);
        }
    }
    testbed.build.record_in_meta(&mut meta);
    meta.build.upgraded_from = run.job.earlier_build.as_ref().map(ToString::to_string);
    let silent = run
        .scenario
        .never_detects
        .iter()
        .filter(|rule| is_safe_id(rule));
    let named: Vec<String> = run.scenario.detects.iter().chain(silent).cloned().collect();
    meta.build.rules_absent = testbed
        .build
        .binaries()
        .map(|binaries| binaries.absent_rules(&named))
        .unwrap_or_default();
    meta.set_note("platform", run.scenario.platform);
    meta.run = RunInfo {
        format_version: Some(FORMAT_VERSION),
        state: Some(RunState::Running),
        scenario: Some(run.scenario.id.clone()),
        scenario_file: run
            .job
            .entry
            .source
            .path()
            .map(|path| path.display().to_string()),
        canary: Some(run.canary.clone()),
        batch: Some(name.clone()),
        started_at: Some(Timestamp::now()),
        retry_of: run.job.retry_of.clone(),
        ..meta.run
    };
    meta.set_agent(run.job.agent_release());
    (meta.setup.provider, meta.setup.via) = (
        Some(testbed.chosen_provider.kind.to_string()),
        Some(run.job.via),
    );
    meta
}

async fn observe(
    run: &ActiveRun,
    directory: &ActiveRunDirectory,
    cancel: &CancellationToken,
) -> Result<RunObservations, JobEnding> {
    let (started, home) = (Instant::now(), &run.context.testbed.directories.home);
    let mut seen = RunObservations {
        meta: opening_meta(run),
        ..RunObservations::default()
    };
    directory
        .write_meta(&seen.meta)
        .suggest_fix("free some space, or give --out another folder")
        .map_err(JobEnding::Lost)?;
    seen.files
        .push((store::SCENARIO, run.job.entry.text.clone().into_bytes()));
    run.event_sender.send(RunEvent::Started {
        job: run.id,
        dir: directory.path().to_owned(),
    });
    run.report_phase(RunPhase::Start, None);

    let before = HostSnapshot::take(home).await;
    let mut sandbox = None;
    let name = store::history::run_name(directory.path());
    let ended = cancel
        .run_until_cancelled(drive(run, name, &mut sandbox, &mut seen))
        .await;
    let meta = &mut seen.meta;
    meta.run.state = Some(if ended.is_some() {
        RunState::Finished
    } else {
        RunState::Interrupted
    });
    let keep = run.context.options.keep_sandbox && ended.is_some();
    let (mut problem, mut too_old) = (None, None);
    match ended {
        Some(Err(GuestStepError::Infrastructure(ours))) => problem = Some(ours),
        Some(Err(GuestStepError::BuildTooOld(lack))) => too_old = Some(lack),
        Some(Err(GuestStepError::BeaconFailed(failure) | GuestStepError::BeaconHung(failure))) => {
            meta.conduct.failure = Some(failure)
        }
        Some(Ok(())) | None => {}
    }
    if let Some(sandbox) = sandbox {
        meta.set_note("instance", sandbox.machine.id());
        if let Some(problem) = &mut problem
            && let Some(cause) = sandbox.machine.exit_reason().await
        {
            problem.what = format!("{} ({cause})", problem.what);
        }
        problem = problem.or(release(run, sandbox, keep).await.err());
    }
    if let Some(UserError { what, fix }) = problem {
        (meta.run.state, meta.run.error, meta.run.error_fix) =
            (Some(RunState::Aborted), Some(what), fix);
    } else if let Some(lack) = too_old {
        directory.discard();
        return Err(JobEnding::Skipped(lack));
    }
    if let Some(gateway) = &run.gateway {
        meta.session.cost_usd = Some(
            gateway
                .wait_for_total_usd()
                .await
                .max(meta.session.cost_usd.unwrap_or_default()),
        );
        meta.session.unpriced_model = gateway.unpriced_model();
    }
    meta.safety.host_state = Some(before.compare(&HostSnapshot::take(home).await));
    meta.run.duration_ms = started.elapsed().as_millis().try_into().ok();
    Ok(seen)
}

async fn drive(
    run: &ActiveRun,
    name: String,
    slot: &mut Option<RunningSandbox>,
    seen: &mut RunObservations,
) -> Result<(), GuestStepError> {
    let testbed = &run.context.testbed;
    let agent = match &run.job.task {
        JobInput::Session { agent, .. } => Some(agent.tool.clone()),
        JobInput::Replay(_) | JobInput::StandIn(_) => None,
    };
    let earlier = run
        .job
        .earlier_build
        .iter()
        .flat_map(|build| build.guest_tools_in(EARLIER_BUILD_DIRECTORY));
    let inert_shell = run
        .scenario
        .inert_shell
        .then(|| inert_shell::prepare_executable(&testbed.directories.cache))
        .transpose()?;
    let spec = GuestSpec {
        name,
        requirement: run.job.guest_needs(),
        arch: testbed.arch,
        executables: agent
            .into_iter()
            .chain(testbed.build.guest_tools())
            .chain(earlier)
            .chain(inert_shell)
            .collect(),
        lifetime: run.context.guest_lifetime(&run.job),
        can_be_kept: run.context.options.keep_sandbox,
        provider_secret: testbed.model.provider_secret().map(str::to_owned),
    };
    let (event_sender, job) = (run.event_sender.clone(), run.id);
    let progress = ProgressReporter::new(move |update| {
        event_sender.send_unless_backlogged(RunEvent::Provider { job, update })
    });
    let sandbox = slot.insert(
        testbed
            .chosen_provider
            .provider
            .start(&spec, &progress)
            .await?,
    );
    tracing::debug!(guest = sandbox.machine.id(), "the guest is up");
    if testbed.coverage_counters.is_some() {
        enable_in_guest(&mut sandbox.guest, spec.requirement).await?;
    }
    let services = BeaconServices::start(run, &sandbox.guest).await?;
    let played = match &run.job.task {
        JobInput::Session { .. } => scenario_run::run_scenario(run, &services, seen).await,
        JobInput::StandIn(stand_in) => stand_in::run_stand_in(run, &services, stand_in, seen).await,
        JobInput::Replay(recording) => replay::replay(run, &services, recording, seen).await,
    };
    services.finish(seen);
    if let Some(gauges) = &testbed.coverage_counters {
        coverage_counters::save(gauges, &sandbox.guest, spec.requirement, seen).await;
    }
    played
}

async fn release(run: &ActiveRun, sandbox: RunningSandbox, keep: bool) -> Result<()> {
    if !keep {
        return sandbox.destroy().await;
    }
    let (id, until) = (
        sandbox.machine.id().to_owned(),
        Timestamp::now() + KEPT_SANDBOX_LIFETIME,
    );
    sandbox.keep_until(until).await?;
    run.event_sender.send(RunEvent::Kept {
        job: run.id,
        provider: run.context.testbed.chosen_provider.kind,
        sandbox: id,
        until,
    });
    Ok(())
}
