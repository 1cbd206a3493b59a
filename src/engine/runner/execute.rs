//! One run, from its directory to its verdict. The guest is removed on every way out.

use std::time::Instant;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::events::{Phase, RunEvent};
use super::hostguard::Snapshot;
use super::observations::Observations;
use super::plan::{Common, KEPT_FOR, Task};
use super::run::Run;
use super::services::BeaconServices;
use super::{counting, replay, scenario, stand_in};
use crate::analysis::judge::judge;
use crate::base::problem::{Advise, Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::{Fault, counters};
use crate::format::scenario::{EARLIER_BIN, is_safe_id};
use crate::guest::model::inert;
use crate::guest::provider::{GuestSpec, Sandbox};
use crate::store::meta::{FORMAT_VERSION, Meta, RunInfo, RunState};
use crate::store::{self, Evidence, Judged, NewRun, SavedRun};

/// How a job ended.
pub(super) enum Ending {
    Judged(Box<Judged>),
    /// The build turned out to be too old for the scenario.
    Skipped(Problem),
    /// The run could not even be saved.
    Lost(Problem),
}

/// Also gives the dollars that were spent on the model.
pub(super) async fn execute(
    run: Run,
    directory: NewRun,
    cancel: CancellationToken,
) -> (Ending, f64) {
    let seen = match observe(&run, &directory, &cancel).await {
        Ok(seen) => seen,
        Err(ending) => return (ending, 0.0),
    };
    let spent = seen.meta.session.cost_usd.unwrap_or_default();
    run.phase(Phase::Judge, None);
    let judged = crate::base::cache::blocking(move || save_and_judge(&run, seen, &directory)).await;
    match judged.advise("free some space, or give --out another folder") {
        Ok(judged) => (Ending::Judged(judged.into()), spent),
        Err(problem) => (Ending::Lost(problem), spent),
    }
}

fn save_and_judge(run: &Run, seen: Observations, directory: &NewRun) -> Result<Judged> {
    seen.save(directory, &run.key)?;
    let saved = SavedRun::open(directory.path())?;
    let judgement = judge(
        &Evidence::read(&saved)?,
        &run.job.entry.scenario,
        &run.common.standards,
        &run.common.options.judge,
    )?;
    saved.save(&judgement.verdict, &judgement.fingerprint)?;
    Ok(Judged {
        dir: saved.path,
        verdict: judgement.verdict,
        meta: saved.meta,
        judged_by: None,
    })
}

fn opening_meta(run: &Run) -> Meta {
    let Common { testbed, name, .. } = &*run.common;
    let mut meta = Meta::default();
    match &run.job.task {
        Task::Replay(recording) => meta = recording.inherited_meta(),
        Task::StandIn(_) => {}
        Task::Session { .. } => {
            meta.safety.key_searched = testbed.model.key().map(|_| true).into();
            testbed.model.record(&mut meta);
        }
    }
    testbed.build.record(&mut meta);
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
    meta.note("platform", run.scenario.platform);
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
    meta.set_agent(run.job.release());
    (meta.setup.provider, meta.setup.via) = (
        Some(testbed.chosen_provider.kind.to_string()),
        Some(run.job.via),
    );
    meta
}

async fn observe(
    run: &Run,
    directory: &NewRun,
    cancel: &CancellationToken,
) -> Result<Observations, Ending> {
    let (started, home) = (Instant::now(), &run.common.testbed.places.home);
    let mut seen = Observations {
        meta: opening_meta(run),
        ..Observations::default()
    };
    directory
        .write_meta(&seen.meta)
        .advise("free some space, or give --out another folder")
        .map_err(Ending::Lost)?;
    seen.files
        .push((store::SCENARIO, run.job.entry.text.clone().into_bytes()));
    run.event_sender.announce(RunEvent::Started {
        job: run.id,
        dir: directory.path().to_owned(),
    });
    run.phase(Phase::Start, None);

    let before = Snapshot::take(home).await;
    let mut sandbox = None;
    let name = store::history::name_of(directory.path());
    let ended = cancel
        .run_until_cancelled(drive(run, name, &mut sandbox, &mut seen))
        .await;
    let meta = &mut seen.meta;
    meta.run.state = Some(if ended.is_some() {
        RunState::Finished
    } else {
        RunState::Interrupted
    });
    let keep = run.common.options.keep_sandbox && ended.is_some();
    let (mut problem, mut too_old) = (None, None);
    match ended {
        Some(Err(Fault::Ours(ours))) => problem = Some(ours),
        Some(Err(Fault::TooOld(lack))) => too_old = Some(lack),
        Some(Err(Fault::Beacon(failure) | Fault::Hung(failure))) => {
            meta.conduct.failure = Some(failure)
        }
        Some(Ok(())) | None => {}
    }
    if let Some(sandbox) = sandbox {
        meta.note("instance", sandbox.machine.id());
        if let Some(problem) = &mut problem
            && let Some(cause) = sandbox.machine.cause_of_death().await
        {
            problem.what = format!("{} ({cause})", problem.what);
        }
        problem = problem.or(release(run, sandbox, keep).await.err());
    }
    if let Some(Problem { what, fix }) = problem {
        (meta.run.state, meta.run.error, meta.run.error_fix) =
            (Some(RunState::Aborted), Some(what), fix);
    } else if let Some(lack) = too_old {
        directory.discard();
        return Err(Ending::Skipped(lack));
    }
    if let Some(gateway) = &run.gateway {
        meta.session.cost_usd = Some(
            gateway
                .total()
                .await
                .max(meta.session.cost_usd.unwrap_or_default()),
        );
        meta.session.unpriced_model = gateway.unpriced_model();
    }
    meta.safety.host_state = Some(before.compare(&Snapshot::take(home).await));
    meta.run.duration_ms = started.elapsed().as_millis().try_into().ok();
    Ok(seen)
}

async fn drive(
    run: &Run,
    name: String,
    slot: &mut Option<Sandbox>,
    seen: &mut Observations,
) -> Result<(), Fault> {
    let testbed = &run.common.testbed;
    let agent = match &run.job.task {
        Task::Session { agent, .. } => Some(agent.tool.clone()),
        Task::Replay(_) | Task::StandIn(_) => None,
    };
    let earlier = run
        .job
        .earlier_build
        .iter()
        .flat_map(|build| build.tools_in(EARLIER_BIN));
    let inert_shell = run
        .scenario
        .inert_shell
        .then(|| inert::tool(&testbed.places.cache))
        .transpose()?;
    let spec = GuestSpec {
        name,
        needs: run.job.needs(),
        arch: testbed.arch,
        tools: agent
            .into_iter()
            .chain(testbed.build.tools())
            .chain(earlier)
            .chain(inert_shell)
            .collect(),
        lifetime: run.common.lifetime(&run.job),
        keepable: run.common.options.keep_sandbox,
        provider_secret: testbed.model.provider_secret().map(str::to_owned),
    };
    let (event_sender, job) = (run.event_sender.clone(), run.id);
    let progress =
        Progress::new(move |update| event_sender.offer(RunEvent::Provider { job, update }));
    let sandbox = slot.insert(
        testbed
            .chosen_provider
            .provider
            .start(&spec, &progress)
            .await?,
    );
    tracing::debug!(guest = sandbox.machine.id(), "the guest is up");
    if testbed.gauges.is_some() {
        counters::switch_on(&mut sandbox.guest, spec.needs).await?;
    }
    let services = BeaconServices::start(run, &sandbox.guest).await?;
    let played = match &run.job.task {
        Task::Session { .. } => scenario::play(run, &services, seen).await,
        Task::StandIn(stand_in) => stand_in::play(run, &services, stand_in, seen).await,
        Task::Replay(recording) => replay::replay(run, &services, recording, seen).await,
    };
    services.finish(seen);
    if let Some(gauges) = &testbed.gauges {
        counting::save(gauges, &sandbox.guest, spec.needs, seen).await;
    }
    played
}

async fn release(run: &Run, sandbox: Sandbox, keep: bool) -> Result<()> {
    if !keep {
        return sandbox.destroy().await;
    }
    let (id, until) = (sandbox.machine.id().to_owned(), Timestamp::now() + KEPT_FOR);
    sandbox.keep(until).await?;
    run.event_sender.announce(RunEvent::Kept {
        job: run.id,
        provider: run.common.testbed.chosen_provider.kind,
        sandbox: id,
        until,
    });
    Ok(())
}
