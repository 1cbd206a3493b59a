//! `explore`: running generated sessions, and turning each new failure into a small scenario.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::context::JobContext;
use super::front_link::{FrontLink, JobError, JobResult};
use super::session_runner::SessionRunner;
use crate::agent::AgentChoice;
use crate::base::error::{Result, UserError};
use crate::base::file::read_text;
use crate::base::host::cpu_count;
use crate::base::text::shell_quote;
use crate::base::user_file;
use crate::engine::events::{EngineEvent, RequestOutcome};
use crate::engine::events::{ExploreFinding, ExploreProgress, ShrinkOutcome};
use crate::engine::explore::{FailureCause, GeneratedSession};
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::runner::BatchEnvironment;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;

/// How many sessions there are in one batch, for each core.
const BATCH_PER_CORE: usize = 8;
/// How many smaller sessions are tried for one finding.
const MOST_TRIES: usize = 80;
/// How many files one finding can have, each but the last edited by the user.
const MOST_VERSIONS: usize = 100;

/// A session that has run.
struct CompletedSession {
    session: GeneratedSession,
    entry: ScenarioEntry,
    run: JudgedRun,
}

/// An exploration under way.
struct ExploreRunner<'a> {
    troupe: SessionRunner<'a>,
    testbed: BatchEnvironment,
    plan: ExplorePlan,
    began: Instant,
    log: ExploreProgress,
    link: &'a FrontLink,
    /// How many smaller sessions have been made, which gives each its id.
    tries: usize,
}

/// Explores until the plan is done. After a stop or an error, it returns what it had found.
pub async fn explore(
    plan: ExplorePlan,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let runner = SessionRunner::new(context.launcher, "explore", link)?;
    let mut progress = ExploreProgress {
        skipped_agents: runner.skipped_agents.clone(),
        ..ExploreProgress::default()
    };
    let environment = match runner.prepare().await {
        Ok(environment) => environment,
        Err(JobError::Stopped) => {
            progress.was_stopped = true;
            return Ok(RequestOutcome::Explored(progress));
        }
        Err(error) => return Err(error),
    };
    match environment.build.binaries() {
        Some(binaries) => {
            progress.no_build = binaries.no_build;
            progress.stale_reasons.clone_from(&binaries.stale_reasons);
        }
        None => progress.uses_reference = true,
    }

    let mut explorer = ExploreRunner {
        troupe: runner,
        testbed: environment,
        plan,
        began: Instant::now(),
        log: progress,
        link,
        tries: 0,
    };
    explorer.report_progress();
    let batch_size = BATCH_PER_CORE * cpu_count().get();
    for first_number in (1..=plan.session_count).step_by(batch_size) {
        if explorer.must_stop() {
            break;
        }
        let numbers = (first_number..=plan.session_count)
            .take(batch_size)
            .collect();
        if let Err(error) = explorer.round(numbers).await {
            if explorer.log.session_count == 0 {
                return Err(error.into());
            }
            explorer.log.error = Some(error);
            return Ok(RequestOutcome::Explored(explorer.log));
        }
    }
    explorer.log.was_stopped = link.is_stopped();
    Ok(RequestOutcome::Explored(explorer.log))
}

impl CompletedSession {
    fn causes(&self) -> Vec<FailureCause> {
        FailureCause::all_from_verdict(&self.run.verdict)
    }

    /// Gives the id and the file of its scenario. A file from an earlier time that differs may have been edited, so
    /// the scenario then gets another id.
    fn save_in(&self, folder: &Path) -> Result<(String, PathBuf)> {
        let first_id = &self.entry.scenario.id;
        for version in 1..=MOST_VERSIONS {
            let id = if version == 1 {
                first_id.clone()
            } else {
                format!("{first_id}.v{version}")
            };
            let text = ScenarioEntry::from_generated(&self.session.to_scenario_document(&id))?.text;
            let path = folder.join(format!("{id}.yaml"));
            if user_file::create_if_absent(&path, text.as_bytes())?
                || read_text(&path).is_ok_and(|own| own == text)
            {
                return Ok((id, path));
            }
        }
        Err(UserError::new(format!(
            "{} has too many versions of {first_id}",
            folder.display()
        ))
        .with_fix("move some away"))
    }
}

impl ExploreRunner<'_> {
    fn report_progress(&self) {
        self.link
            .send_if_room(EngineEvent::Exploring(self.log.clone()));
    }

    fn must_stop(&self) -> bool {
        self.link.is_stopped()
            || self
                .plan
                .time_limit
                .is_some_and(|limit| self.began.elapsed() >= limit)
    }

    /// In the order given. After cancelling, only those that had ended.
    async fn run(
        &mut self,
        sessions: Vec<(String, GeneratedSession)>,
        counts: bool,
    ) -> Result<Vec<CompletedSession>> {
        let entries: Vec<ScenarioEntry> = sessions
            .iter()
            .map(|(id, session)| ScenarioEntry::from_generated(&session.to_scenario_document(id)))
            .collect::<Result<_>>()?;
        let mut shown = self.log.clone();
        let count_one = |_: &JudgedRun| {
            shown.session_count += u64::from(counts);
            self.link
                .send_if_room(EngineEvent::Exploring(shown.clone()));
        };
        let runs = self.troupe.run(&self.testbed, &entries, count_one).await?;
        let tried = |((id, session), entry): ((String, GeneratedSession), ScenarioEntry)| {
            Some(CompletedSession {
                session,
                entry,
                run: runs.iter().find(|run| run.verdict.scenario == id)?.clone(),
            })
        };
        Ok(sessions
            .into_iter()
            .zip(entries)
            .filter_map(tried)
            .collect())
    }

    /// Removes a run, unless a finding stands on it.
    fn discard(&self, run: &JudgedRun) {
        if self.log.findings.iter().all(|find| find.run.dir != run.dir) {
            let _ = std::fs::remove_dir_all(&run.dir);
        }
    }

    /// Runs the sessions with these numbers, which take the agents and paths in turn.
    async fn round(&mut self, numbers: Vec<u64>) -> Result<()> {
        let (seed, routes) = (self.plan.seed, &self.troupe.agent_modes);
        let id_of = |number: u64| format!("e{seed}-{number}");
        let session = |number: &u64| {
            let (agent, via) = routes[((number - 1) % routes.len() as u64) as usize];
            (
                id_of(*number),
                GeneratedSession::generate(seed, *number, agent, via),
            )
        };
        let all = self
            .run(numbers.iter().map(session).collect(), true)
            .await?;
        self.log.session_count += all.len() as u64;
        for number in numbers {
            let Some(tried) = all
                .iter()
                .find(|tried| tried.entry.scenario.id == id_of(number))
            else {
                continue;
            };
            self.log.known_gaps.extend(
                tried
                    .run
                    .verdict
                    .known_gaps
                    .iter()
                    .map(|gap| gap.id.clone()),
            );
            for cause in tried.causes() {
                self.account_for(&cause, number, tried).await?;
            }
            self.discard(&tried.run);
        }
        self.report_progress();
        Ok(())
    }

    /// Adds a session to the finding that explains this failure of it, which may have to be made first.
    async fn account_for(
        &mut self,
        cause: &FailureCause,
        number: u64,
        tried: &CompletedSession,
    ) -> Result<()> {
        let explains = |find: &ExploreFinding| find.explains(&tried.session, cause);
        let index = match self.log.findings.iter().position(explains) {
            Some(index) => index,
            None if !self.plan.should_shrink || self.must_stop() => {
                self.record(tried, ShrinkOutcome::Whole, cause)?
            }
            None => {
                self.log.is_shrinking = true;
                let smallest = self.shrink(cause, tried).await;
                self.log.is_shrinking = false;
                match smallest {
                    Ok(Some(smallest)) => self.record(&smallest, ShrinkOutcome::Shrunk, cause)?,
                    Ok(None) if self.must_stop() => {
                        self.record(tried, ShrinkOutcome::Whole, cause)?
                    }
                    Ok(None) => self.record(tried, ShrinkOutcome::NotRepeated, cause)?,
                    Err(problem) => {
                        let index = self.record(tried, ShrinkOutcome::Whole, cause)?;
                        self.log.findings[index].sessions.push(number);
                        return Err(problem);
                    }
                }
            }
        };
        let sessions = &mut self.log.findings[index].sessions;
        sessions.extend((sessions.last() != Some(&number)).then_some(number));
        self.report_progress();
        Ok(())
    }

    /// The smallest session that still shows the cause; `None` if none did, not even the first once more.
    async fn shrink(
        &mut self,
        cause: &FailureCause,
        first: &CompletedSession,
    ) -> Result<Option<CompletedSession>> {
        let (mut smallest, mut seen) = (None::<CompletedSession>, HashSet::new());
        while seen.len() < MOST_TRIES && !self.must_stop() {
            let current = &smallest.as_ref().unwrap_or(first).session;
            let candidates = current
                .shrink_candidates()
                .into_iter()
                .chain(smallest.is_none().then(|| current.clone()));
            let fresh = candidates
                .filter(|session| seen.insert(session.to_scenario_document("").to_string()));
            let name = |session| {
                self.tries += 1;
                (
                    format!("{}-{}", first.entry.scenario.id, self.tries),
                    session,
                )
            };
            let batch: Vec<_> = fresh.take(cpu_count().get()).map(name).collect();
            if batch.is_empty() {
                break;
            }
            let mut all = self.run(batch, false).await?;
            if let Some(index) = all.iter().position(|tried| tried.causes().contains(cause)) {
                let earlier = smallest.replace(all.remove(index));
                all.extend(earlier);
            }
            all.iter().for_each(|tried| self.discard(&tried.run));
        }
        Ok(smallest)
    }

    /// Writes its scenario, and gives the index of its finding. Sessions that were not shrunk share one for each cause.
    fn record(
        &mut self,
        tried: &CompletedSession,
        form: ShrinkOutcome,
        cause: &FailureCause,
    ) -> Result<usize> {
        let agent = tried.session.agent;
        let is_alike = |find: &ExploreFinding| {
            form != ShrinkOutcome::Shrunk
                && find.form == form
                && find.agent == agent
                && find.causes.contains(cause)
        };
        if let Some(index) = self.log.findings.iter().position(is_alike) {
            return Ok(index);
        }
        let (folder, mut causes) = (self.troupe.runs_dir().join("scenarios"), tried.causes());
        causes.sort_by_key(|other| other != cause);
        let (id, scenario) = tried.save_in(&folder)?;
        let mut choices = self.troupe.launcher.choices.clone();
        choices
            .agents
            .retain(|choice| matches!(choice, AgentChoice::One(own, _) if *own == agent));
        choices.agents.extend(
            (choices.agents.is_empty() && !agent.is_default())
                .then_some(AgentChoice::One(agent, None)),
        );
        let flags = choices.to_flags().join(" ");
        let command = format!(
            "beacon-sandbox run --suite {} --scenario {id} {flags}",
            shell_quote(&folder.to_string_lossy())
        );
        self.log.findings.push(ExploreFinding {
            agent,
            causes,
            traits: tried.session.feature_labels(),
            steps: tried.session.step_count(),
            sessions: Vec::new(),
            form,
            scenario,
            command: command.trim_end().to_owned(),
            run: tried.run.clone(),
        });
        Ok(self.log.findings.len() - 1)
    }
}
