//! One run, from its directory to its verdict. The guest is removed on every way out.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::events::{JobId, Outlet, Phase, RunEvent};
use super::evidence::Evidence;
use super::hostguard::Snapshot;
use super::leaks::KeyFinder;
use super::plan::{Common, Job, KEPT_FOR, Task};
use crate::agent::live::Gateway;
use crate::beacon::Fault;
use crate::judge::{self, Judged};
use crate::problem::{Advise, Problem, Result};
use crate::progress::Progress;
use crate::sandbox::{GuestSpec, Sandbox};
use crate::scenario::Scenario;
use crate::secret::{Secret, decoy_key};
use crate::store::meta::{FORMAT_VERSION, Meta, RunState};
use crate::store::{self, NewRun};

pub(super) struct Conclusion {
    pub judged: Result<Judged>,
    /// Dollars, for the model.
    pub spent: f64,
}

pub(super) struct Run {
    pub common: Arc<Common>,
    pub id: JobId,
    pub job: Job,
    pub outlet: Outlet,
    pub canary: String,
    /// With its placeholders filled, and the script that will be played.
    pub scenario: Scenario,
    pub budget: f64,
    pub gateway: Option<Arc<Gateway>>,
    /// Finds the real key, where there is one.
    pub key: KeyFinder,
}

impl Run {
    pub async fn execute(
        common: Arc<Common>,
        id: JobId,
        job: Job,
        budget: f64,
        outlet: Outlet,
        cancel: CancellationToken,
    ) -> Conclusion {
        let mut spent = 0.0;
        let judged = async {
            let directory = NewRun::create(&common.options.out, &job.entry.scenario.id)?;
            let (canary, script) = match &job.task {
                Task::Session { script, .. } => (directory.canary().to_owned(), Some(script.to_vec())),
                Task::Replay(recording) => (recording.meta.canary.clone().unwrap_or_default(), None),
            };
            let run = Self {
                scenario: Scenario { script, ..job.entry.scenario.clone() }.expand(&canary),
                gateway: common.rig.model.gateway(&decoy_key(&canary), budget),
                key: KeyFinder::new(common.rig.model.key().map(Secret::expose))?,
                common,
                id,
                job,
                outlet,
                canary,
                budget,
            };
            let evidence = run.observe(&directory, &cancel).await?;
            spent = evidence.meta.cost_usd.unwrap_or_default();
            run.phase(Phase::Judge, None);
            crate::cache::blocking(move || {
                evidence.save(&directory, &run.key)?;
                judge::conclude(directory.path(), &run.job.entry.scenario, &run.common.gaps, &run.common.options.judge)
            })
            .await
        };
        Conclusion { judged: judged.await.advise("free some space, or give --out another folder"), spent }
    }

    pub fn phase(&self, phase: Phase, step: Option<&'static str>) {
        self.outlet.offer(RunEvent::Phase { job: self.id, phase, step });
    }

    fn opening_meta(&self) -> Meta {
        let Common { rig, name, .. } = &*self.common;
        let mut meta = match &self.job.task {
            Task::Replay(recording) => recording.inherited_meta(),
            Task::Session { .. } => {
                let mut meta = Meta { key_searched: rig.model.key().map(|_| true).into(), ..Meta::default() };
                rig.model.record(&mut meta);
                meta
            }
        };
        rig.build.record(&mut meta);
        meta.note("platform", self.scenario.platform);
        Meta {
            format_version: Some(FORMAT_VERSION),
            run_state: Some(RunState::Running),
            scenario: Some(self.scenario.id.clone()),
            scenario_file: self.job.entry.source.path().map(|path| path.display().to_string()),
            canary: Some(self.canary.clone()),
            batch: Some(name.clone()),
            started_at: Some(Timestamp::now()),
            retry_of: self.job.retry_of.clone(),
            provider: Some(rig.venue.kind.to_string()),
            claude_version: self.job.claude_version(),
            ..meta
        }
    }

    async fn observe(&self, directory: &NewRun, cancel: &CancellationToken) -> Result<Evidence> {
        let (started, home) = (Instant::now(), &self.common.rig.places.home);
        let mut evidence = Evidence { meta: self.opening_meta(), ..Evidence::default() };
        directory.write_meta(&evidence.meta)?;
        evidence.files.push((store::SCENARIO, self.job.entry.text.clone().into_bytes()));
        self.outlet.announce(RunEvent::Started { job: self.id, dir: directory.path().to_owned() });
        self.phase(Phase::Start, None);

        let before = Snapshot::take(home).await;
        let mut sandbox = None;
        let name = store::history::name_of(directory.path());
        let ended = cancel.run_until_cancelled(self.drive(name, &mut sandbox, &mut evidence)).await;
        let meta = &mut evidence.meta;
        meta.run_state = Some(if ended.is_some() { RunState::Finished } else { RunState::Interrupted });
        let keep = self.common.options.keep_sandbox && ended.is_some();
        let mut problem = match ended {
            Some(Err(Fault::Ours(problem))) => Some(problem),
            Some(Err(Fault::Beacon(failure))) => {
                meta.beacon_failure = Some(failure);
                None
            }
            Some(Ok(())) | None => None,
        };
        if let Some(sandbox) = sandbox {
            meta.note("instance", sandbox.machine.id());
            if let Some(problem) = &mut problem
                && let Some(cause) = sandbox.machine.cause_of_death().await
            {
                problem.what = format!("{} ({cause})", problem.what);
            }
            problem = problem.or(self.release(sandbox, keep).await.err());
        }
        if let Some(Problem { what, fix }) = problem {
            (meta.run_state, meta.error, meta.error_fix) = (Some(RunState::Aborted), Some(what), fix);
        }
        if let Some(gateway) = &self.gateway {
            meta.cost_usd = Some(gateway.total().await.max(meta.cost_usd.unwrap_or_default()));
        }
        meta.host_state = Some(before.compare(&Snapshot::take(home).await));
        meta.duration_ms = started.elapsed().as_millis().try_into().ok();
        Ok(evidence)
    }

    async fn drive(&self, name: String, slot: &mut Option<Sandbox>, evidence: &mut Evidence) -> Result<(), Fault> {
        let rig = &self.common.rig;
        let claude = match &self.job.task {
            Task::Session { claude, .. } => Some(claude.tool.clone()),
            Task::Replay(_) => None,
        };
        let spec = GuestSpec {
            name,
            needs: self.job.needs(),
            arch: rig.arch,
            tools: claude.into_iter().chain(rig.build.tools()).collect(),
            lifetime: self.common.lifetime(&self.job),
            keepable: self.common.options.keep_sandbox,
            provider_secret: rig.model.provider_secret().map(str::to_owned),
        };
        let (outlet, job) = (self.outlet.clone(), self.id);
        let progress = Progress::new(move |update| outlet.offer(RunEvent::Provider { job, update }));
        let guest = &slot.insert(rig.venue.provider.start(&spec, &progress).await?).guest;
        match &self.job.task {
            Task::Session { .. } => self.play_scenario(guest, evidence).await,
            Task::Replay(recording) => self.replay(guest, recording, evidence).await,
        }
    }

    async fn release(&self, sandbox: Sandbox, keep: bool) -> Result<()> {
        if !keep {
            return sandbox.destroy().await;
        }
        let (id, until) = (sandbox.machine.id().to_owned(), Timestamp::now() + KEPT_FOR);
        sandbox.keep(until).await?;
        self.outlet.announce(RunEvent::Kept { job: self.id, provider: self.common.rig.venue.kind, sandbox: id, until });
        Ok(())
    }
}
