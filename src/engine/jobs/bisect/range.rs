//! Tracks which commits of a bisection may still be the first bad one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::error::{Result, UserError};
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};

/// The result of testing one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommitStatus {
    /// Every run passes.
    Good,
    /// A run has the failure that the bisection is looking for.
    Bad,
    /// The commit cannot be tested, for the given reason.
    Skipped(String),
}

/// What a bisection knows so far, as full commit ids. It is saved in the cache, so that an
/// interrupted bisection can be resumed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BisectRange {
    #[serde(rename = "good")]
    good_commits: Vec<String>,
    /// The earliest commit that is known to be bad.
    #[serde(rename = "bad")]
    pub earliest_bad: String,
    /// The commits that could not be tested. The cause may have been this machine and not the
    /// commit. So they are not saved, and a resumed bisection tries them again.
    #[serde(skip)]
    pub skipped_commits: BTreeSet<String>,
}

impl BisectRange {
    /// Returns the range between two commits. Fails unless `good` is an ancestor of `bad`.
    pub fn new(checkout: &BeaconCheckout, good: &str, bad: &str) -> Result<Self> {
        let is_good_earlier = good != bad
            && checkout
                .run_git(&["merge-base", "--is-ancestor", good, bad])
                .is_some();
        if !is_good_earlier {
            let message = format!(
                "{} is not an ancestor of {}",
                short_commit_id(good),
                short_commit_id(bad)
            );
            return Err(UserError::new(message)
                .with_fix("name the good commit first, and then a later one that is bad"));
        }
        Ok(Self {
            good_commits: vec![good.to_owned()],
            earliest_bad: bad.to_owned(),
            skipped_commits: BTreeSet::new(),
        })
    }

    /// Returns the commits before the earliest bad one that are not known to be good, including
    /// skipped ones. Those that split the range most evenly come first.
    pub fn candidate_commits(&self, checkout: &BeaconCheckout) -> Result<Vec<String>> {
        let mut arguments = vec!["rev-list", "--bisect-all", &self.earliest_bad, "--not"];
        arguments.extend(self.good_commits.iter().map(String::as_str));
        let Some(output) = checkout.run_git(&arguments) else {
            return Err(UserError::new(
                "git cannot list the commits between the good one and the bad one",
            )
            .with_fix("fetch the full history"));
        };

        // Each line has a commit id, and then its distance from the ends of the range.
        Ok(output
            .lines()
            .filter_map(|line| line.split(' ').next())
            .filter(|commit| *commit != self.earliest_bad)
            .map(str::to_owned)
            .collect())
    }

    /// Narrows the range with the result of testing one of its candidates.
    pub fn record_status(&mut self, commit: String, status: &CommitStatus) {
        match status {
            CommitStatus::Good => self.good_commits.push(commit),
            CommitStatus::Bad => self.earliest_bad = commit,
            CommitStatus::Skipped(_) => {
                self.skipped_commits.insert(commit);
            }
        }
    }
}
