//! Decides whether one commit of a bisection is good or bad.
//!
//! The tester first runs the scenarios at both ends of the range, to find the *target failure*: the
//! checks that fail at the bad end, in runs that pass at the good end. It then looks for only that
//! failure at each commit. It does so with replays of recorded input if those reproduce the
//! failure, and otherwise with slower sessions of a real agent.
//!
//! A *combination* is one scenario with one agent in one collection mode (how Beacon collects, such
//! as under `beacon ci exec` or as an install).

use std::collections::BTreeSet;

use super::range::CommitStatus;
use crate::base::error::{Result, UserError};
use crate::base::text::{excerpt, one_line};
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::origin::{BeaconChoice, BuildOrigin};
use crate::beacon::recipe::BuildFailure;
use crate::engine::jobs::front_link::{FrontLink, JobResult};
use crate::engine::jobs::launch::{BatchLauncher, LoadedRecordings, load_recordings};
use crate::engine::jobs::verifier::RunVerifier;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;
use crate::store::verdict::{FindingSeverity, VerdictOutcome};

/// The most runs that are repeated at each commit, however many have the target failure.
const MAX_RUNS_PER_COMMIT: usize = 3;

/// The most characters of a build error that are shown as the reason for skipping a commit.
const MAX_BUILD_ERROR_LENGTH: usize = 100;

/// Builds commits of a Beacon checkout, and tests them for one failure.
pub struct CommitTester<'a> {
    pub launcher: BatchLauncher,
    pub link: &'a FrontLink,
    pub checkout: BeaconCheckout,
    verifier: &'a RunVerifier,
    /// The scenarios that are run at each commit.
    entries: Vec<ScenarioEntry>,
    /// The names of the checks that fail at the bad end and not at the good end.
    target_checks: BTreeSet<String>,
    /// What the agent sent in the runs at the good end, for replaying. It is `None` if replays do
    /// not reproduce the failure.
    recordings: Option<LoadedRecordings>,
}

/// The status of a commit, and the runs that decided it.
pub struct TestedCommit {
    pub status: CommitStatus,
    /// Empty if the commit does not build.
    pub runs: Vec<JudgedRun>,
}

impl<'a> CommitTester<'a> {
    /// Returns a tester for the user's checkout. Fails if there is no checkout.
    pub fn new(
        mut launcher: BatchLauncher,
        verifier: &'a RunVerifier,
        entries: Vec<ScenarioEntry>,
        link: &'a FrontLink,
    ) -> Result<Self> {
        let Some(checkout) = launcher.choices.find_checkout(&launcher.directories) else {
            return Err(UserError::new("bisect needs a Beacon checkout")
                .with_fix("run this inside a Beacon checkout, or name one with --beacon"));
        };
        // Each test replaces `choices.beacon` by a commit, so the checkout in which to look up that
        // commit has to be remembered separately.
        launcher.choices.repository = Some(BeaconChoice::Path(checkout.root.clone()));
        launcher.directories.checkout = Some(checkout.root.clone());
        Ok(Self {
            launcher,
            link,
            checkout,
            verifier,
            entries,
            target_checks: BTreeSet::new(),
            recordings: None,
        })
    }

    /// Finds the target failure, and restricts later tests to a few runs that have it. Returns
    /// those runs as they were at the `bad` commit.
    ///
    /// Fails if nothing fails at `bad`, or if nothing that fails there passes at `good`.
    pub async fn identify_failure(&mut self, good: &str, bad: &str) -> JobResult<Vec<JudgedRun>> {
        let progress = self.link.progress();
        progress.report_line(format!(
            "bisect: looking for the failure at {}",
            self.commit_title(bad)
        ));
        let mut failing_runs = self.run_at(bad).await?;
        failing_runs.retain(|run| run.verdict.outcome == VerdictOutcome::Fail);
        if failing_runs.is_empty() {
            let message = format!(
                "nothing fails at {}, which was given as the bad commit",
                short_commit_id(bad)
            );
            let error = UserError::new(message)
                .with_fix("choose the --scenario, --agent and --via that show the failure");
            return Err(error.into());
        }
        self.restrict_to(&failing_runs);

        progress.report_line(format!(
            "bisect: checking that {} is good",
            self.commit_title(good)
        ));
        let mut passing_runs = keep_passing_combinations(self.run_at(good).await?, good, bad)?;

        // Runs that fail in other ways may lead to other commits, so the first run sets the target.
        if let Some(first_run) = passing_runs.first() {
            self.target_checks = failed_checks_of_combination(&failing_runs, first_run);
        }
        passing_runs.retain(|run| {
            !failed_checks_of_combination(&failing_runs, run).is_disjoint(&self.target_checks)
        });
        passing_runs.truncate(MAX_RUNS_PER_COMMIT);
        self.restrict_to(&passing_runs);
        let kept_combinations: BTreeSet<_> =
            passing_runs.iter().map(JudgedRun::combination).collect();
        failing_runs.retain(|run| kept_combinations.contains(&run.combination()));

        self.use_replays_if_possible(&passing_runs, good, bad)
            .await?;
        progress.report_line(self.target_failure_line());
        Ok(failing_runs)
    }

    /// Switches to replays of `passing_runs`, provided that those have the target failure at `bad`
    /// and pass at `good`.
    async fn use_replays_if_possible(
        &mut self,
        passing_runs: &[JudgedRun],
        good: &str,
        bad: &str,
    ) -> JobResult<()> {
        let run_dirs: Vec<_> = passing_runs.iter().map(|run| run.dir.clone()).collect();
        // Replays only save time, so runs that cannot be loaded for them are not an error.
        match load_recordings(self.verifier, &run_dirs) {
            Ok(recordings) if !recordings.items.is_empty() => self.recordings = Some(recordings),
            _ => return Ok(()),
        }

        let replays_at_bad = self.run_at(bad).await?;
        let replays_at_good = self.run_at(good).await?;
        let replays_reproduce_failure = self.classify_runs(&replays_at_bad) == CommitStatus::Bad
            && self.classify_runs(&replays_at_good) == CommitStatus::Good;
        if !replays_reproduce_failure {
            self.recordings = None;
        }
        Ok(())
    }

    /// Returns the line of progress that names the target failure and how commits will be tested.
    fn target_failure_line(&self) -> String {
        let checks: Vec<&str> = self.target_checks.iter().map(String::as_str).collect();
        let method = if self.uses_replays() {
            "a replay reproduces it, so each commit is tested by replay"
        } else {
            "a replay does not reproduce it, so the agent runs at each commit"
        };
        format!("bisect: the failure is {}; {method}", checks.join(", "))
    }

    /// Excludes every combination of scenario, agent and collection mode that none of `runs` has.
    fn restrict_to(&mut self, runs: &[JudgedRun]) {
        self.entries.retain(|entry| {
            runs.iter()
                .any(|run| run.verdict.scenario == entry.scenario.id)
        });

        self.launcher.options.only_combinations =
            Some(runs.iter().map(JudgedRun::combination).collect());
    }

    /// Builds a commit and tests it. A commit whose sources do not build is skipped, and any other
    /// failure to build is an error.
    pub async fn test_commit(&self, commit: &str) -> JobResult<TestedCommit> {
        let launcher = self.launcher_for(commit);
        let progress = self.link.progress();
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        if let BuildOrigin::SeparateBuild(separate_build) = origin {
            let building = async {
                let arch = launcher.arch().await?;
                separate_build
                    .build(arch, &launcher.directories.cache, &progress)
                    .await
            };
            match self.link.unless_stopped(building).await? {
                Ok(_) => {}
                Err(BuildFailure::Sources(error)) => {
                    return Ok(TestedCommit {
                        status: CommitStatus::Skipped(excerpt(&error.what, MAX_BUILD_ERROR_LENGTH)),
                        runs: Vec::new(),
                    });
                }
                Err(BuildFailure::Other(error)) => return Err(error.into()),
            }
        }

        let runs = self.run_at(commit).await?;
        let status = self.classify_runs(&runs);
        Ok(TestedCommit { status, runs })
    }

    /// Runs one batch with the build of a commit: replays if there are recordings, else sessions.
    async fn run_at(&self, commit: &str) -> JobResult<Vec<JudgedRun>> {
        let launcher = self.launcher_for(commit);
        let progress = self.link.progress();
        let planning = async {
            match &self.recordings {
                Some(recordings) => launcher.plan_replays(recordings, &progress).await,
                None => launcher.plan_sessions(&self.entries, &progress).await,
            }
        };
        Ok(self.link.run_whole_batch(planning).await?.runs)
    }

    /// Returns the status of the commit at which these runs were made. It is bad if any run has the
    /// target failure, good if there are runs and all of them pass, and otherwise skipped.
    fn classify_runs(&self, runs: &[JudgedRun]) -> CommitStatus {
        if runs.iter().any(|run| self.has_target_failure(run)) {
            return CommitStatus::Bad;
        }
        if runs.is_empty() {
            return CommitStatus::Skipped("no scenario could run".to_owned());
        }
        match runs.iter().find(|run| !has_passed(run)) {
            // Another failure may hide the target failure, so this commit cannot count as good.
            Some(run) => CommitStatus::Skipped(format!(
                "{} for another reason: {}",
                run.verdict.outcome,
                one_line(run.verdict.reason.as_deref().unwrap_or_default())
            )),
            None => CommitStatus::Good,
        }
    }

    /// Whether the run fails any of the checks that the bisection is looking for.
    pub fn has_target_failure(&self, run: &JudgedRun) -> bool {
        !failed_checks(run).is_disjoint(&self.target_checks)
    }

    /// Whether commits are tested with replays instead of sessions.
    pub fn uses_replays(&self) -> bool {
        self.recordings.is_some()
    }

    /// Returns a text with everything that decides whether a commit is good, such as the scenarios
    /// and the target failure. `search` hashes it to name the file that it saves its progress in.
    /// `bad` is the commit whose build recipe is included.
    pub async fn describe_criteria(&self, bad: &str) -> Result<String> {
        let bad_launcher = self.launcher_for(bad);
        let origin = bad_launcher
            .choices
            .beacon_origin(&bad_launcher.directories)?;
        let recipe_digest = match origin {
            BuildOrigin::SeparateBuild(build) => build.recipe_digest(bad_launcher.arch().await?)?,
            _ => String::new(),
        };
        let scenario_texts: Vec<&String> = self.entries.iter().map(|entry| &entry.text).collect();
        Ok(format!(
            "{:?} {:?} {scenario_texts:?} {recipe_digest} {:?} {:?} {}",
            self.launcher.choices,
            self.target_checks,
            self.launcher.gaps_and_mappings.gaps,
            self.launcher.gaps_and_mappings.mappings.own_mappings(),
            self.launcher.options.judge.no_known_gaps
        ))
    }

    /// Returns the first line of a commit's message, or an empty string if git fails.
    pub fn commit_subject(&self, commit: &str) -> String {
        let arguments = ["log", "-1", "--no-show-signature", "--format=%s", commit];
        one_line(&self.checkout.run_git(&arguments).unwrap_or_default())
    }

    /// Returns a commit's short id, followed by its subject.
    pub fn commit_title(&self, commit: &str) -> String {
        let subject = self.commit_subject(commit);
        format!("{} {subject}", short_commit_id(commit))
    }

    fn launcher_for(&self, commit: &str) -> BatchLauncher {
        self.launcher
            .with_build(BeaconChoice::Git(commit.to_owned()))
    }
}

/// Takes the runs of the `good` commit, and returns those whose combination always passed, ordered
/// by collection mode, scenario and agent. Fails if there is none.
fn keep_passing_combinations(
    mut runs: Vec<JudgedRun>,
    good: &str,
    bad: &str,
) -> Result<Vec<JudgedRun>> {
    let unreliable_combinations: BTreeSet<RunCombination> = runs
        .iter()
        .filter(|run| !has_passed(run))
        .map(JudgedRun::combination)
        .collect();
    let first_reason = runs.iter().find_map(|run| run.verdict.reason.clone());

    runs.retain(|run| !unreliable_combinations.contains(&run.combination()));
    if runs.is_empty() {
        let message = format!(
            "the scenarios that fail at {} do not pass at the good commit {} either: {}",
            short_commit_id(bad),
            short_commit_id(good),
            first_reason.unwrap_or_default()
        );
        return Err(UserError::new(message).with_fix("name an earlier good commit"));
    }

    runs.sort_by_key(|run| {
        let (scenario, agent, mode) = run.combination();
        (mode, scenario, agent)
    });
    Ok(runs)
}

fn has_passed(run: &JudgedRun) -> bool {
    run.verdict.outcome == VerdictOutcome::Pass
}

/// Returns the names of the checks that a run fails. For a FAIL that has no failing finding, the
/// verdict's reason serves as the name.
fn failed_checks(run: &JudgedRun) -> BTreeSet<String> {
    let verdict = &run.verdict;
    let mut checks: BTreeSet<String> = verdict
        .findings_with_severity(FindingSeverity::Fail)
        .map(|finding| finding.check.clone())
        .collect();
    if verdict.outcome == VerdictOutcome::Fail
        && let Some(reason) = verdict.standalone_reason()
    {
        checks.insert(reason.to_owned());
    }
    checks
}

/// Picks the `failing_runs` that have the same combination as `run`, and returns the checks that
/// they fail.
fn failed_checks_of_combination(failing_runs: &[JudgedRun], run: &JudgedRun) -> BTreeSet<String> {
    let combination = run.combination();
    failing_runs
        .iter()
        .filter(|failing_run| failing_run.combination() == combination)
        .flat_map(failed_checks)
        .collect()
}
