//! Trying commits, by replays where those show the failure and by sessions where they do not.

use std::collections::BTreeSet;

use super::range::{BisectRange, CommitStatus};
use crate::agent::AgentName;
use crate::base::cache;
use crate::base::error::{Result, UserError};
use crate::base::text::{excerpt, one_line, pluralize};
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::beacon::recipe::BuildFailure;
use crate::engine::events::BisectOutcome;
use crate::engine::events::{BisectProgress, FirstBadCommit};
use crate::engine::jobs::front_link::{FrontLink, JobError, JobResult};
use crate::engine::jobs::launch::{self, BatchLauncher, LoadedRecordings};
use crate::engine::jobs::verify::RunVerifier;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::record::CollectionMode;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;
use crate::store::verdict::{FindingSeverity, VerdictOutcome};

/// How many of the runs that fail are made at each commit.
const MOST_WITNESSES: usize = 3;

/// A search under way.
pub struct BisectSearch<'a> {
    launcher: BatchLauncher,
    verifier: &'a RunVerifier,
    link: &'a FrontLink,
    checkout: BeaconCheckout,
    entries: Vec<ScenarioEntry>,
    /// The checks that fail at the bad commit and not at the good one.
    checks: BTreeSet<String>,
    /// The good commit's input, if it shows that failure.
    recordings: Option<LoadedRecordings>,
}

fn combination(run: &JudgedRun) -> RunCombination {
    (
        run.verdict.scenario.clone(),
        run.meta.agent(),
        run.meta.collection_mode(),
    )
}

fn failures(run: &JudgedRun) -> impl Iterator<Item = String> {
    let of_findings = run
        .verdict
        .findings_with_severity(FindingSeverity::Fail)
        .map(|finding| finding.check.clone());
    of_findings.chain(
        run.verdict
            .standalone_reason()
            .filter(|_| run.verdict.outcome == VerdictOutcome::Fail)
            .map(str::to_owned),
    )
}

impl<'a> BisectSearch<'a> {
    pub fn new(
        launcher: BatchLauncher,
        verifier: &'a RunVerifier,
        entries: Vec<ScenarioEntry>,
        link: &'a FrontLink,
    ) -> Result<Self> {
        let lacking = || {
            UserError::new("bisect needs a Beacon checkout")
                .with_fix("run this inside one, or name one with --beacon")
        };
        let checkout = launcher
            .choices
            .find_checkout(&launcher.directories)
            .ok_or_else(lacking)?;
        let mut launcher = launcher;
        launcher.choices.repository = Some(BeaconChoice::Path(checkout.root.clone()));
        launcher.directories.checkout = Some(checkout.root.clone());
        Ok(Self {
            launcher,
            verifier,
            link,
            checkout,
            entries,
            checks: BTreeSet::new(),
            recordings: None,
        })
    }

    /// After a stop or an error, the same search goes on from where it was.
    pub async fn run(mut self, good: &str, bad: &str) -> Result<BisectOutcome> {
        let resolve = |name: &str| {
            self.checkout.resolve_commit(name).ok_or_else(|| {
                UserError::new(format!("no commit is called `{name}`"))
                    .with_fix("check the name, or fetch it")
            })
        };
        let (good, bad) = (resolve(good)?, resolve(bad)?);
        let fresh = BisectRange::new(&self.checkout, &good, &bad)?;
        let mut last_bad = match self.find_witnesses(&good, &bad).await {
            Ok(runs) => runs,
            Err(JobError::Stopped) => return Ok(BisectOutcome::Stopped(None)),
            Err(JobError::Failed(error)) => return Err(error),
        };

        let identity = format!("{good} {bad} {}", self.criteria(&bad).await?);
        let note = self
            .launcher
            .directories
            .cache
            .join("bisections")
            .join(cache::sha256(identity));
        let mut range = cache::read_cached_json(&note).unwrap_or(fresh);
        let (progress, mut shown_at) = (self.link.progress(), bad);
        let could_also_be = loop {
            let suspects = range.candidate_commits(&self.checkout)?;
            let Some(commit) = suspects
                .iter()
                .find(|commit| !range.skipped.contains(*commit))
                .cloned()
            else {
                break suspects;
            };
            progress.report_line(format!(
                "bisect: {} left; trying {}",
                pluralize(suspects.len(), "commit"),
                self.title(&commit)
            ));
            let (mark, runs) = match self.try_commit(&commit).await {
                Ok(result) => result,
                Err(JobError::Stopped) => return self.stopped_at(&range),
                Err(JobError::Failed(error)) => return Err(error),
            };
            progress.report_line(match &mark {
                CommitStatus::Good => format!("bisect: {} is good", short_commit_id(&commit)),
                CommitStatus::Bad => format!("bisect: {} is bad", short_commit_id(&commit)),
                CommitStatus::Skipped(why) => {
                    format!("bisect: {} is skipped: {why}", short_commit_id(&commit))
                }
            });
            if mark == CommitStatus::Bad {
                (last_bad, shown_at) = (runs, commit.clone());
            }
            range.mark(commit, &mark);
            let _ = cache::write_cached_json(&note, &range);
        };
        if shown_at != range.bad {
            let (_, runs) = match self.try_commit(&range.bad).await {
                Ok(result) => result,
                Err(JobError::Stopped) => return self.stopped_at(&range),
                Err(JobError::Failed(error)) => return Err(error),
            };
            last_bad = runs;
        }
        let _ = std::fs::remove_file(note);
        last_bad.retain(|run| self.shows_failure(run));
        Ok(BisectOutcome::Found(FirstBadCommit {
            subject: self.subject(&range.bad),
            first_bad: range.bad,
            could_also_be,
            skipped_commits: range.skipped,
            replayed: self.recordings.is_some(),
            runs: last_bad,
        }))
    }

    /// All that decides whether a commit is good. What a search has noted holds only while this stays the same.
    async fn criteria(&self, bad: &str) -> Result<String> {
        let launcher = self.at(bad);
        let recipe = match launcher.choices.beacon_origin(&launcher.directories)? {
            BuildOrigin::SeparateBuild(apart) => apart.recipe_digest(launcher.arch().await?)?,
            _ => String::new(),
        };
        let texts: Vec<&String> = self.entries.iter().map(|entry| &entry.text).collect();
        let BatchLauncher {
            choices,
            standards,
            options,
            ..
        } = &self.launcher;
        Ok(format!(
            "{choices:?} {:?} {texts:?} {recipe} {standards:?} {}",
            self.checks, options.judge.no_known_gaps
        ))
    }

    fn stopped_at(&self, range: &BisectRange) -> Result<BisectOutcome> {
        Ok(BisectOutcome::Stopped(Some(BisectProgress {
            earliest_bad: range.bad.clone(),
            subject: self.subject(&range.bad),
            commits_left: range.candidate_commits(&self.checkout)?,
        })))
    }

    fn subject(&self, commit: &str) -> String {
        one_line(
            &self
                .checkout
                .run_git(&["log", "-1", "--no-show-signature", "--format=%s", commit])
                .unwrap_or_default(),
        )
    }

    fn title(&self, commit: &str) -> String {
        format!("{} {}", short_commit_id(commit), self.subject(commit))
    }

    fn at(&self, commit: &str) -> BatchLauncher {
        self.launcher
            .with_build(BeaconChoice::Git(commit.to_owned()))
    }

    fn shows_failure(&self, run: &JudgedRun) -> bool {
        failures(run).any(|check| self.checks.contains(&check))
    }

    /// Tests one commit, by replays if those show the failure and otherwise by sessions.
    async fn play(&self, commit: &str) -> JobResult<Vec<JudgedRun>> {
        let launcher = self.at(commit);
        let progress = self.link.progress();
        let planning = async {
            match &self.recordings {
                Some(recordings) => launcher.plan_replays(recordings, &progress).await,
                None => launcher.plan_sessions(&self.entries, &progress).await,
            }
        };
        Ok(self.link.run_whole_batch(planning).await?.runs)
    }

    /// Spares every session but these.
    fn narrow_to<'r>(&mut self, runs: impl Iterator<Item = &'r JudgedRun>) {
        let kept: BTreeSet<RunCombination> = runs.map(combination).collect();
        self.entries
            .retain(|entry| kept.iter().any(|(id, ..)| *id == entry.scenario.id));
        let of_entry = |id: String| {
            AgentName::all()
                .flat_map(|agent| CollectionMode::ALL.map(|via| (agent, via)))
                .map(move |(agent, via)| (id.clone(), agent, via))
        };
        let all = self
            .entries
            .iter()
            .flat_map(|entry| of_entry(entry.scenario.id.clone()));
        self.launcher.options.excluded_combinations =
            all.filter(|one| !kept.contains(one)).collect();
    }

    /// Narrows the search to a few runs that pass at one end and fail at the other. Gives them as they fail.
    async fn find_witnesses(&mut self, good: &str, bad: &str) -> JobResult<Vec<JudgedRun>> {
        let progress = self.link.progress();
        progress.report_line(format!(
            "bisect: looking for the failure at {}",
            self.title(bad)
        ));
        let mut failing = self.play(bad).await?;
        failing.retain(|run| run.verdict.outcome == VerdictOutcome::Fail);
        if failing.is_empty() {
            let what = format!("nothing fails at {}, the bad commit", short_commit_id(bad));
            return Err(UserError::new(what)
                .with_fix("choose the --scenario, --agent and --via that show the failure")
                .into());
        }
        self.narrow_to(failing.iter());
        progress.report_line(format!("bisect: making sure of {}", self.title(good)));
        let mut passing = self.play(good).await?;
        let unsound: BTreeSet<RunCombination> = passing
            .iter()
            .filter(|run| run.verdict.outcome != VerdictOutcome::Pass)
            .map(combination)
            .collect();
        let reason = passing
            .iter()
            .find_map(|run| run.verdict.reason.clone())
            .unwrap_or_default();
        passing.retain(|run| !unsound.contains(&combination(run)));
        passing.sort_by_key(|run| {
            (
                run.meta.collection_mode(),
                run.verdict.scenario.clone(),
                run.meta.agent(),
            )
        });
        // Runs that fail for other reasons may lead to other commits.
        let fails_as = |run: &JudgedRun| -> BTreeSet<String> {
            failing
                .iter()
                .filter(|other| combination(other) == combination(run))
                .flat_map(failures)
                .collect()
        };
        self.checks = passing.first().map(fails_as).ok_or_else(|| {
            UserError::new(format!(
                "what fails at {} does not pass at {} either: {reason}",
                short_commit_id(bad),
                short_commit_id(good)
            ))
            .with_fix("name an earlier good commit")
        })?;
        passing.retain(|run| !fails_as(run).is_disjoint(&self.checks));
        passing.truncate(MOST_WITNESSES);
        self.narrow_to(passing.iter());
        failing.retain(|run| {
            passing
                .iter()
                .any(|other| combination(other) == combination(run))
        });

        let dirs: Vec<_> = passing.iter().map(|run| run.dir.clone()).collect();
        self.recordings = launch::load_recordings(self.verifier, &dirs)
            .ok()
            .filter(|loaded| !loaded.items.is_empty());
        if self.recordings.is_some() {
            let at_bad = self.play(bad).await?;
            let at_good = self.play(good).await?;
            if self.mark(&at_bad) != CommitStatus::Bad || self.mark(&at_good) != CommitStatus::Good
            {
                self.recordings = None;
            }
        }
        let way = if self.recordings.is_some() {
            "a replay shows it"
        } else {
            "no replay shows it, so the agent runs at each commit"
        };
        progress.report_line(format!(
            "bisect: the failure is {}; {way}",
            Vec::from_iter(self.checks.iter().cloned()).join(", ")
        ));
        Ok(failing)
    }

    async fn try_commit(&self, commit: &str) -> JobResult<(CommitStatus, Vec<JudgedRun>)> {
        let (launcher, progress) = (self.at(commit), self.link.progress());
        if let BuildOrigin::SeparateBuild(apart) =
            launcher.choices.beacon_origin(&launcher.directories)?
        {
            let build = async {
                apart
                    .build(
                        launcher.arch().await?,
                        &launcher.directories.cache,
                        &progress,
                    )
                    .await
            };
            match self.link.unless_stopped(build).await? {
                Ok(_) => {}
                Err(BuildFailure::Sources(error)) => {
                    return Ok((CommitStatus::Skipped(excerpt(&error.what, 100)), Vec::new()));
                }
                Err(BuildFailure::Other(error)) => return Err(error.into()),
            }
        }
        let runs = self.play(commit).await?;
        Ok((self.mark(&runs), runs))
    }

    /// Another failure may hide the one that is sought.
    fn mark(&self, runs: &[JudgedRun]) -> CommitStatus {
        match runs
            .iter()
            .find(|run| run.verdict.outcome != VerdictOutcome::Pass)
        {
            _ if runs.iter().any(|run| self.shows_failure(run)) => CommitStatus::Bad,
            Some(other) => CommitStatus::Skipped(format!(
                "{} for another reason: {}",
                other.verdict.outcome,
                one_line(other.verdict.reason.as_deref().unwrap_or_default())
            )),
            None if runs.is_empty() => CommitStatus::Skipped("nothing could run".to_owned()),
            None => CommitStatus::Good,
        }
    }
}
