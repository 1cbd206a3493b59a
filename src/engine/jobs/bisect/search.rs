//! The main loop of a bisection, which tests commits until only the first bad one is left.

use std::path::{Path, PathBuf};

use super::commit_tester::CommitTester;
use super::range::{BisectRange, CommitStatus};
use crate::base::cache;
use crate::base::error::{Result, UserError};
use crate::base::text::pluralize;
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::engine::events::{BisectOutcome, BisectProgress, FirstBadCommit};
use crate::engine::jobs::front_link::{JobError, JobResult};
use crate::store::JudgedRun;

/// The runs that were made at a bad commit.
struct BadCommitRuns {
    commit: String,
    runs: Vec<JudgedRun>,
}

/// Finds the first bad commit between two git refs.
///
/// Progress is saved after each commit, so that after a stop or an error the same command resumes
/// where it left off.
pub async fn bisect(
    mut tester: CommitTester<'_>,
    good_ref: &str,
    bad_ref: &str,
) -> Result<BisectOutcome> {
    let good = resolve_ref(&tester.checkout, good_ref)?;
    let bad = resolve_ref(&tester.checkout, bad_ref)?;
    let full_range = BisectRange::new(&tester.checkout, &good, &bad)?;
    let runs = match tester.identify_failure(&good, &bad).await {
        Ok(runs) => runs,
        Err(JobError::Stopped) => return Ok(BisectOutcome::Stopped(None)),
        Err(JobError::Failed(error)) => return Err(error),
    };

    let progress_file = progress_file_path(&tester, &good, &bad).await?;
    let mut range = cache::read_cached_json(&progress_file).unwrap_or(full_range);
    let bad_runs = BadCommitRuns { commit: bad, runs };
    match narrow_range(&tester, &mut range, bad_runs, &progress_file).await {
        Ok(first_bad) => Ok(BisectOutcome::Found(first_bad)),
        Err(JobError::Stopped) => Ok(BisectOutcome::Stopped(Some(BisectProgress {
            earliest_bad: range.earliest_bad.clone(),
            subject: tester.commit_subject(&range.earliest_bad),
            commits_left: range.candidate_commits(&tester.checkout)?,
        }))),
        Err(JobError::Failed(error)) => Err(error),
    }
}

/// Returns the full id of the commit that a git ref names.
fn resolve_ref(checkout: &BeaconCheckout, git_ref: &str) -> Result<String> {
    checkout.check_git_access()?;
    checkout.resolve_commit(git_ref).ok_or_else(|| {
        UserError::new(format!("no commit is called `{git_ref}`"))
            .with_fix("check the name, or fetch it")
    })
}

/// Returns the cache file for this bisection's range. Its name is a hash of everything that decides
/// whether a commit is good, so saved results are reused only while they still apply.
async fn progress_file_path(tester: &CommitTester<'_>, good: &str, bad: &str) -> Result<PathBuf> {
    let key = format!("{good} {bad} {}", tester.describe_criteria(bad).await?);
    let folder = tester.launcher.directories.cache.join("bisections");
    Ok(folder.join(cache::sha256(key)))
}

/// Tests commits until every candidate in `range` is good, bad or skipped. `bad_runs` are the runs
/// from the bad end of the range. The range is saved to `progress_file` after each commit, and that
/// file is deleted once the search is complete.
async fn narrow_range(
    tester: &CommitTester<'_>,
    range: &mut BisectRange,
    mut bad_runs: BadCommitRuns,
    progress_file: &Path,
) -> JobResult<FirstBadCommit> {
    let progress = tester.link.progress();
    let untestable_candidates = loop {
        let candidates = range.candidate_commits(&tester.checkout)?;
        let next_commit = candidates
            .iter()
            .find(|commit| !range.skipped_commits.contains(*commit));
        let Some(commit) = next_commit.cloned() else {
            break candidates;
        };

        progress.report_line(format!(
            "bisect: {} left; trying {}",
            pluralize(candidates.len(), "commit"),
            tester.commit_title(&commit)
        ));
        let tested = tester.test_commit(&commit).await?;
        progress.report_line(status_line(&commit, &tested.status));

        if tested.status == CommitStatus::Bad {
            bad_runs = BadCommitRuns {
                commit: commit.clone(),
                runs: tested.runs,
            };
        }
        range.record_status(commit, &tested.status);
        // A range that cannot be saved only means that the bisection cannot be resumed.
        let _ = cache::write_cached_json(progress_file, &*range);
    };

    // The report needs the runs of the first bad commit. If that commit was tested before the
    // bisection was resumed, it has to be tested again.
    let mut runs = bad_runs.runs;
    if bad_runs.commit != range.earliest_bad {
        runs = tester.test_commit(&range.earliest_bad).await?.runs;
    }
    // There is no file if no commit had to be tested, so an error is ignored.
    let _ = std::fs::remove_file(progress_file);
    runs.retain(|run| tester.has_target_failure(run));

    Ok(FirstBadCommit {
        subject: tester.commit_subject(&range.earliest_bad),
        first_bad: range.earliest_bad.clone(),
        could_also_be: untestable_candidates,
        skipped_commits: range.skipped_commits.clone(),
        replayed: tester.uses_replays(),
        runs,
    })
}

fn status_line(commit: &str, status: &CommitStatus) -> String {
    let short_id = short_commit_id(commit);
    match status {
        CommitStatus::Good => format!("bisect: {short_id} is good"),
        CommitStatus::Bad => format!("bisect: {short_id} is bad"),
        CommitStatus::Skipped(reason) => format!("bisect: {short_id} is skipped: {reason}"),
    }
}
