//! The `explore` job: runs randomly generated agent sessions, and saves each new kind of failure as
//! a scenario. A failing session is first *shrunk*: ever smaller versions of it are run, to find
//! the smallest that fails for the same cause.
//!
//! A *cause* is one way in which a run failed, without the values that are particular to that run.
//! A *finding* is one distinct failure, which many sessions may share.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::context::JobContext;
use super::front_link::{FrontLink, JobError, JobResult};
use super::request::ExplorePlan;
use super::session_runner::SessionRunner;
use crate::agent::{AgentChoice, AgentName};
use crate::base::error::{Result, UserError};
use crate::base::file::read_text;
use crate::base::host::cpu_count;
use crate::base::text::shell_quote;
use crate::base::user_file;
use crate::engine::events::{
    EngineEvent, ExploreFinding, ExploreProgress, RequestOutcome, ShrinkOutcome,
};
use crate::engine::explore::{FailureCause, GeneratedSession};
use crate::engine::runner::BatchEnvironment;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;

/// How many generated sessions one batch has for each processor core.
const SESSIONS_PER_BATCH_PER_CORE: usize = 8;

/// Shrinking starts no further batch for a finding once it has tried this many smaller sessions.
const MAX_SHRINK_ATTEMPTS: usize = 80;

/// The highest version suffix, as in `.v2`, that a finding's scenario file can get. A suffix is
/// needed when a different file already has the name.
const MAX_SCENARIO_VERSIONS: usize = 100;

/// An exploration in progress.
struct ExploreRunner<'a> {
    session_runner: SessionRunner<'a>,
    environment: BatchEnvironment,
    plan: ExplorePlan,
    started: Instant,
    progress: ExploreProgress,
    link: &'a FrontLink,
    /// How many smaller sessions have been tried for all findings. Their ids end in this number.
    shrink_attempt_count: usize,
}

/// A session that is ready to run.
struct PendingSession {
    session: GeneratedSession,
    /// The session as a scenario.
    entry: ScenarioEntry,
}

/// A session that has run and been judged.
struct CompletedSession {
    session: GeneratedSession,
    scenario_id: String,
    run: JudgedRun,
}

/// Why a batch of sessions is run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExploreBatchPurpose {
    /// To look for failures. Only these sessions count towards the planned number.
    Exploring,
    /// To find a smaller version of a failing session.
    Shrinking,
}

/// The file that a finding's session was saved to.
struct SavedFindingScenario {
    id: String,
    path: PathBuf,
}

/// Runs the planned sessions. After a stop or an error it returns what it had found, unless the
/// error came before any session was counted.
pub async fn explore(
    plan: ExplorePlan,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let mut session_runner = SessionRunner::new(context.launcher, "explore", link)?;
    let prepared = session_runner.prepare().await;
    let mut progress = ExploreProgress {
        skipped_agents: session_runner.skipped_agents.clone(),
        ..ExploreProgress::default()
    };
    let environment = match prepared {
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
        session_runner,
        environment,
        plan,
        started: Instant::now(),
        progress,
        link,
        shrink_attempt_count: 0,
    };
    match explorer.explore_all_sessions().await {
        Ok(()) => explorer.progress.was_stopped = link.is_stopped(),
        Err(error) if explorer.progress.session_count == 0 => return Err(error.into()),
        Err(error) => explorer.progress.error = Some(error),
    }
    Ok(RequestOutcome::Explored(explorer.progress))
}

impl ExploreRunner<'_> {
    /// Runs batches until all sessions have run, the time is up or the user stops the request.
    async fn explore_all_sessions(&mut self) -> Result<()> {
        self.report_progress();
        let session_count = self.plan.session_count;
        let batch_size = SESSIONS_PER_BATCH_PER_CORE * cpu_count().get();
        for first_number in (1..=session_count).step_by(batch_size) {
            if self.must_stop() {
                break;
            }
            let last_number = session_count.min(first_number + batch_size as u64 - 1);
            self.explore_batch(first_number..=last_number).await?;
        }
        Ok(())
    }

    /// Generates and runs the sessions with these numbers, and records their failures. Their runs
    /// are then deleted, except those that are the evidence for a finding.
    async fn explore_batch(&mut self, numbers: RangeInclusive<u64>) -> Result<()> {
        let mut batch = Vec::new();
        for number in numbers.clone() {
            let session = self.generate_session(number);
            batch.push(PendingSession::new(session, &self.session_id(number))?);
        }
        let completed_sessions = self
            .run_sessions(batch, ExploreBatchPurpose::Exploring)
            .await?;
        self.progress.session_count += completed_sessions.len() as u64;

        for number in numbers {
            let id = self.session_id(number);
            let Some(completed) = completed_sessions
                .iter()
                .find(|completed| completed.scenario_id == id)
            else {
                continue;
            };
            for gap in &completed.run.verdict.known_gaps {
                self.progress.known_gaps.insert(gap.id.clone());
            }
            for cause in completed.failure_causes() {
                self.record_failure(&cause, number, completed).await?;
            }
            self.delete_run_unless_needed(&completed.run);
        }
        self.report_progress();
        Ok(())
    }

    /// Returns the session with this number, which starts at 1. Sessions take the chosen agents and
    /// collection modes (the ways in which Beacon collects) in turn.
    fn generate_session(&self, number: u64) -> GeneratedSession {
        let agent_modes = &self.session_runner.agent_modes;
        let index = (number - 1) % agent_modes.len() as u64;
        let chosen = &agent_modes[index as usize];
        GeneratedSession::generate(self.plan.seed, number, chosen.agent, chosen.mode)
    }

    fn session_id(&self, number: u64) -> String {
        format!("e{}-{number}", self.plan.seed)
    }

    /// Runs sessions as one batch, and returns them in the order given. After a stop, it returns
    /// only those that had ended.
    async fn run_sessions(
        &self,
        batch: Vec<PendingSession>,
        purpose: ExploreBatchPurpose,
    ) -> Result<Vec<CompletedSession>> {
        let (sessions, entries): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .map(|pending| (pending.session, pending.entry))
            .unzip();

        let mut live_progress = self.progress.clone();
        let report_finished_run = |_: &JudgedRun| {
            if purpose == ExploreBatchPurpose::Exploring {
                live_progress.session_count += 1;
            }
            self.link
                .send_if_room(EngineEvent::Exploring(live_progress.clone()));
        };
        let runs = self
            .session_runner
            .run(&self.environment, &entries, report_finished_run)
            .await?;

        let mut completed_sessions = Vec::new();
        for (session, entry) in sessions.into_iter().zip(entries) {
            let scenario_id = entry.scenario.id;
            if let Some(run) = runs.iter().find(|run| run.verdict.scenario == scenario_id) {
                completed_sessions.push(CompletedSession {
                    session,
                    scenario_id,
                    run: run.clone(),
                });
            }
        }
        Ok(completed_sessions)
    }

    /// Adds the session with this `number` to the finding that explains one cause of its failure.
    /// If no finding does, one is created.
    async fn record_failure(
        &mut self,
        cause: &FailureCause,
        number: u64,
        failed: &CompletedSession,
    ) -> Result<()> {
        let existing_index = self
            .progress
            .findings
            .iter()
            .position(|finding| finding.explains(&failed.session, cause));
        let index = match existing_index {
            Some(index) => index,
            None => self.shrink_and_add_finding(cause, number, failed).await?,
        };

        let session_numbers = &mut self.progress.findings[index].sessions;
        // A session that fails for several causes of one finding is listed only once.
        if session_numbers.last() != Some(&number) {
            session_numbers.push(number);
        }
        self.report_progress();
        Ok(())
    }

    /// Shrinks a session that fails in a new way, if the plan allows, and returns the index of its
    /// finding. If shrinking ends in an error, the whole session is still kept as a finding.
    async fn shrink_and_add_finding(
        &mut self,
        cause: &FailureCause,
        number: u64,
        failed: &CompletedSession,
    ) -> Result<usize> {
        if !self.plan.should_shrink || self.must_stop() {
            return self.add_finding(failed, ShrinkOutcome::Whole, cause);
        }

        self.progress.is_shrinking = true;
        let shrink_result = self.shrink(cause, failed).await;
        self.progress.is_shrinking = false;

        match shrink_result {
            Ok(Some(smallest)) => self.add_finding(&smallest, ShrinkOutcome::Shrunk, cause),
            Ok(None) if self.must_stop() => self.add_finding(failed, ShrinkOutcome::Whole, cause),
            Ok(None) => self.add_finding(failed, ShrinkOutcome::NotRepeated, cause),
            Err(error) => {
                let index = self.add_finding(failed, ShrinkOutcome::Whole, cause)?;
                // The caller normally lists the session, but the error makes it return first.
                self.progress.findings[index].sessions.push(number);
                Err(error)
            }
        }
    }

    /// Returns the smallest version of `original` that still fails for `cause`. Returns `None` if
    /// none of the versions that were tried fails in that way. The original is tried again as the
    /// last of them.
    async fn shrink(
        &mut self,
        cause: &FailureCause,
        original: &CompletedSession,
    ) -> Result<Option<CompletedSession>> {
        let mut smallest: Option<CompletedSession> = None;
        let mut tried_documents = HashSet::new();
        while tried_documents.len() < MAX_SHRINK_ATTEMPTS && !self.must_stop() {
            let mut candidates = smallest
                .as_ref()
                .unwrap_or(original)
                .session
                .shrink_candidates();
            if smallest.is_none() {
                // If nothing smaller fails, this shows whether the failure repeats at all.
                candidates.push(original.session.clone());
            }
            let batch = self.next_shrink_batch(candidates, original, &mut tried_documents)?;
            if batch.is_empty() {
                break;
            }

            let mut attempts = self
                .run_sessions(batch, ExploreBatchPurpose::Shrinking)
                .await?;
            let failing_index = attempts
                .iter()
                .position(|attempt| attempt.failure_causes().contains(cause));
            if let Some(index) = failing_index
                && let Some(larger) = smallest.replace(attempts.remove(index))
            {
                attempts.push(larger);
            }
            for attempt in &attempts {
                self.delete_run_unless_needed(&attempt.run);
            }
        }
        Ok(smallest)
    }

    /// Returns the first candidates that have not been tried, at most one for each processor core,
    /// and adds their scenario documents to `tried_documents`.
    fn next_shrink_batch(
        &mut self,
        candidates: Vec<GeneratedSession>,
        original: &CompletedSession,
        tried_documents: &mut HashSet<String>,
    ) -> Result<Vec<PendingSession>> {
        let batch_size = cpu_count().get();
        let mut batch = Vec::new();
        for candidate in candidates {
            if batch.len() == batch_size {
                break;
            }
            // The id is left empty, so that equal sessions have equal documents.
            if tried_documents.insert(candidate.to_scenario_document("").to_string()) {
                self.shrink_attempt_count += 1;
                let id = format!("{}-{}", original.scenario_id, self.shrink_attempt_count);
                batch.push(PendingSession::new(candidate, &id)?);
            }
        }
        Ok(batch)
    }

    /// Saves a session as a scenario, adds a finding for it, and returns the finding's index.
    /// Sessions that were not shrunk share one finding for each agent, cause and `outcome`.
    fn add_finding(
        &mut self,
        failed: &CompletedSession,
        outcome: ShrinkOutcome,
        cause: &FailureCause,
    ) -> Result<usize> {
        let agent = failed.session.agent;
        let is_shared_finding = |finding: &ExploreFinding| {
            finding.form == outcome && finding.agent == agent && finding.causes.contains(cause)
        };
        if outcome != ShrinkOutcome::Shrunk
            && let Some(index) = self.progress.findings.iter().position(is_shared_finding)
        {
            return Ok(index);
        }

        // The headline shows the first cause, so the one that led to this finding moves there.
        let mut causes = failed.failure_causes();
        causes.sort_by_key(|other_cause| other_cause != cause);

        let folder = self.session_runner.runs_dir().join("scenarios");
        let saved = failed.save_as_scenario(&folder)?;
        let command = self.reproduction_command(agent, &folder, &saved.id);
        self.progress.findings.push(ExploreFinding {
            agent,
            causes,
            traits: failed.session.feature_labels(),
            steps: failed.session.step_count(),
            sessions: Vec::new(),
            form: outcome,
            scenario: saved.path,
            command,
            run: failed.run.clone(),
        });
        Ok(self.progress.findings.len() - 1)
    }

    /// Returns the command line that runs a saved scenario with the user's choices and one agent.
    fn reproduction_command(&self, agent: AgentName, folder: &Path, scenario_id: &str) -> String {
        let mut choices = self.session_runner.launcher.choices.clone();
        choices
            .agents
            .retain(|choice| matches!(choice, AgentChoice::One(chosen, _) if *chosen == agent));
        if choices.agents.is_empty() && !agent.is_default() {
            choices.agents.push(AgentChoice::One(agent, None));
        }

        let suite = shell_quote(&folder.to_string_lossy());
        let flags = choices.to_flags().join(" ");
        let command =
            format!("beacon-sandbox run --suite {suite} --scenario {scenario_id} {flags}");
        command.trim_end().to_owned()
    }

    /// Deletes a run's directory, unless it is the evidence for a finding. A failure is ignored,
    /// because it only leaves files behind.
    fn delete_run_unless_needed(&self, run: &JudgedRun) {
        let findings = &self.progress.findings;
        if findings.iter().all(|finding| finding.run.dir != run.dir) {
            let _ = std::fs::remove_dir_all(&run.dir);
        }
    }

    fn report_progress(&self) {
        self.link
            .send_if_room(EngineEvent::Exploring(self.progress.clone()));
    }

    /// Whether the user has stopped the request, or the time limit has passed.
    fn must_stop(&self) -> bool {
        let time_limit = self.plan.time_limit;
        self.link.is_stopped() || time_limit.is_some_and(|limit| self.started.elapsed() >= limit)
    }
}

impl PendingSession {
    fn new(session: GeneratedSession, scenario_id: &str) -> Result<Self> {
        let entry = ScenarioEntry::from_generated(&session.to_scenario_document(scenario_id))?;
        Ok(Self { session, entry })
    }
}

impl CompletedSession {
    fn failure_causes(&self) -> Vec<FailureCause> {
        FailureCause::all_from_verdict(&self.run.verdict)
    }

    /// Writes the session to a scenario file in `folder`. An existing file with other contents may
    /// have been edited, so it is kept and the scenario's id gets a suffix such as `.v2`.
    fn save_as_scenario(&self, folder: &Path) -> Result<SavedFindingScenario> {
        let base_id = &self.scenario_id;
        for version in 1..=MAX_SCENARIO_VERSIONS {
            let id = if version == 1 {
                base_id.clone()
            } else {
                format!("{base_id}.v{version}")
            };
            let text = ScenarioEntry::from_generated(&self.session.to_scenario_document(&id))?.text;
            let path = folder.join(format!("{id}.yaml"));

            let was_created = user_file::create_if_absent(&path, text.as_bytes())?;
            if was_created || read_text(&path).is_ok_and(|existing_text| existing_text == text) {
                return Ok(SavedFindingScenario { id, path });
            }
        }
        let message = format!(
            "{} already has too many scenarios named after {base_id}",
            folder.display()
        );
        Err(UserError::new(message).with_fix("move or delete some of them"))
    }
}
