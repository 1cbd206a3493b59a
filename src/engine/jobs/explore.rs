//! `explore`: running generated sessions, and turning each new failure into a small scenario.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::launch::BatchLauncher;
use super::session_runner::{SessionRunner, skipped_agents_note};
use crate::agent::{AgentChoice, AgentName};
use crate::base::error::{Result, UserError};
use crate::base::file::read_text;
use crate::base::host::cpu_count;
use crate::base::progress::ProgressReporter;
use crate::base::text::{pluralize, shell_quote};
use crate::base::user_file;
use crate::engine::explore::{FailureCause, GeneratedSession};
use crate::engine::runner::BatchEnvironment;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;

/// How many sessions there are in one batch, for each core.
const BATCH_PER_CORE: usize = 8;
/// How many smaller sessions are tried for one finding.
const MOST_TRIES: usize = 80;
/// How many files one finding can have, each but the last edited by the user.
const MOST_VERSIONS: usize = 100;

/// Which sessions are made.
#[derive(Clone, Copy, Debug)]
pub struct ExplorePlan {
    pub seed: u64,
    pub session_count: u64,
    /// After this, no further batch starts.
    pub time_limit: Option<Duration>,
    /// Without it, the first session with each cause is kept as it is.
    pub should_shrink: bool,
}

impl ExplorePlan {
    pub const DEFAULT_SESSION_COUNT: u64 = 100;

    /// Short enough to type.
    pub fn new_seed() -> u64 {
        fastrand::u64(..1_000_000)
    }
}

/// One distinct failure.
#[derive(Clone, Debug, Serialize)]
pub struct ExploreFinding {
    pub agent: AgentName,
    /// All that its smallest session shows.
    pub causes: Vec<FailureCause>,
    /// What is left of that session.
    pub traits: BTreeSet<String>,
    pub steps: usize,
    /// The numbers of the sessions that it explains.
    pub sessions: Vec<u64>,
    pub form: ShrinkOutcome,
    pub scenario: PathBuf,
    /// The command that runs that scenario.
    pub command: String,
    #[serde(skip)]
    pub run: JudgedRun,
}

/// What became of a finding's session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShrinkOutcome {
    Shrunk,
    /// Shrinking was off, or there was no time for it.
    Whole,
    /// It did not fail again, and so depends on timing.
    NotRepeated,
}

/// How far an exploration has come.
#[derive(Clone, Debug, Default)]
pub struct ExploreProgress {
    pub session_count: u64,
    pub findings: Vec<ExploreFinding>,
    pub known_gaps: BTreeSet<String>,
    /// The reference collector stands in for Beacon.
    pub uses_reference: bool,
    /// The binaries are tested as they are, by `--no-build`.
    pub no_build: bool,
    /// Why the sessions so far may be of an old binary.
    pub stale_reasons: Vec<String>,
    /// The user stopped it.
    pub was_stopped: bool,
    /// Why it could not go on.
    pub error: Option<UserError>,
    /// The chosen agents that have none of the chosen paths.
    pub skipped_agents: Vec<AgentName>,
    /// A failing session is being made smaller.
    pub is_shrinking: bool,
}

/// A session that has run.
struct CompletedSession {
    session: GeneratedSession,
    entry: ScenarioEntry,
    run: JudgedRun,
}

/// An exploration under way.
struct ExploreRunner<F> {
    troupe: SessionRunner,
    testbed: BatchEnvironment,
    plan: ExplorePlan,
    began: Instant,
    log: ExploreProgress,
    /// Hears of each change to the log.
    tell: F,
    /// How many smaller sessions have been made, which gives each its id.
    tries: usize,
}

/// Gives what was found so far if it is cancelled, or if it cannot go on.
pub async fn explore(
    launcher: BatchLauncher,
    plan: ExplorePlan,
    progress: &ProgressReporter,
    mut tell: impl FnMut(&ExploreProgress),
) -> Result<ExploreProgress> {
    let troupe = SessionRunner::new(launcher, "explore")?;
    let mut log = ExploreProgress {
        skipped_agents: troupe.skipped_agents.clone(),
        ..ExploreProgress::default()
    };
    let Some(testbed) = troupe.prepare(progress).await? else {
        return Ok(ExploreProgress {
            was_stopped: true,
            ..log
        });
    };
    match testbed.build.binaries() {
        Some(binaries) => {
            (log.no_build, log.stale_reasons) = (binaries.no_build, binaries.stale_reasons.clone())
        }
        None => log.uses_reference = true,
    }
    tell(&log);
    let mut explorer = ExploreRunner {
        troupe,
        testbed,
        plan,
        began: Instant::now(),
        log,
        tell,
        tries: 0,
    };
    let batch_size = BATCH_PER_CORE * cpu_count().get();
    for first in (1..=plan.session_count).step_by(batch_size) {
        if explorer.must_stop() {
            break;
        }
        match explorer
            .round((first..=plan.session_count).take(batch_size).collect())
            .await
        {
            Ok(()) => {}
            Err(problem) if explorer.log.session_count == 0 => return Err(problem),
            Err(problem) => {
                return Ok(ExploreProgress {
                    error: Some(problem),
                    ..explorer.log
                });
            }
        }
    }
    Ok(ExploreProgress {
        was_stopped: explorer.troupe.is_cancelled(),
        ..explorer.log
    })
}

impl ExploreProgress {
    pub fn skipped_agents_note(&self) -> Option<String> {
        skipped_agents_note(&self.skipped_agents)
    }

    /// Whether it ran to its end, and found nothing.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
            && self.session_count > 0
            && !self.was_stopped
            && self.error.is_none()
    }
}

impl ExploreFinding {
    pub fn headline(&self) -> String {
        let cause = self
            .causes
            .first()
            .map(ToString::to_string)
            .unwrap_or_default();
        format!(
            "{} via {}: {cause}",
            self.agent,
            self.run.meta.collection_mode()
        )
    }

    /// Such as `1 step (shell: 512 bytes), seen in 3 sessions`.
    pub fn summary_line(&self) -> String {
        let is_implied = |one: &&String| {
            self.traits
                .iter()
                .any(|other| other.starts_with(&format!("{one}: ")))
        };
        let traits: Vec<&str> = self
            .traits
            .iter()
            .filter(|one| !is_implied(one))
            .map(String::as_str)
            .collect();
        let seen = pluralize(self.sessions.len(), "session");
        match self.form {
            ShrinkOutcome::Shrunk => format!(
                "{} ({}), seen in {seen}",
                pluralize(self.steps, "step"),
                traits.join("; ")
            ),
            ShrinkOutcome::Whole => format!("not shrunk, seen in {seen}"),
            ShrinkOutcome::NotRepeated => format!("seen in {seen}, and not when it was run again"),
        }
    }

    fn explains(&self, session: &GeneratedSession, cause: &FailureCause) -> bool {
        let values = |traits: &BTreeSet<String>| -> BTreeSet<String> {
            traits
                .iter()
                .filter_map(|one| Some(one.split_once(": ")?.1.to_owned()))
                .collect()
        };
        // One value breaks one field for one reason, whichever step has it.
        let (traits, own_values) = (session.feature_labels(), values(&self.traits));
        let is_alike = if own_values.is_empty() {
            self.traits.is_subset(&traits)
        } else {
            own_values.is_subset(&values(&traits))
        };
        self.agent == session.agent && self.causes.contains(cause) && is_alike
    }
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

impl<F: FnMut(&ExploreProgress)> ExploreRunner<F> {
    fn must_stop(&self) -> bool {
        self.troupe.is_cancelled()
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
        let (mut shown, tell) = (self.log.clone(), &mut self.tell);
        let count_one = |_: &JudgedRun| {
            shown.session_count += u64::from(counts);
            tell(&shown);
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
        (self.tell)(&self.log);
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
        (self.tell)(&self.log);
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
