//! The commits that may still be the first bad one. It is noted in the cache, so that a search can go on later.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::error::{Result, UserError};
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};

/// What one commit turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommitStatus {
    Good,
    Bad,
    /// It cannot be tested, for this reason.
    Skipped(String),
}

/// What is known so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BisectRange {
    good: Vec<String>,
    /// The earliest that is known to be.
    pub bad: String,
    /// Not noted: what kept a commit from being tested may have been the machine, so a later search tries it again.
    #[serde(skip)]
    pub skipped: BTreeSet<String>,
}

impl BisectRange {
    pub fn new(checkout: &BeaconCheckout, good: &str, bad: &str) -> Result<Self> {
        if good == bad
            || checkout
                .run_git(&["merge-base", "--is-ancestor", good, bad])
                .is_none()
        {
            let what = format!(
                "{} does not come before {}",
                short_commit_id(good),
                short_commit_id(bad)
            );
            return Err(UserError::new(what)
                .with_fix("name the good commit first, and then a later one that is bad"));
        }
        Ok(Self {
            good: vec![good.to_owned()],
            bad: bad.to_owned(),
            skipped: BTreeSet::new(),
        })
    }

    /// The commits before the bad one that are not known to be good. Those that halve the range best come first.
    pub fn candidate_commits(&self, checkout: &BeaconCheckout) -> Result<Vec<String>> {
        let words = ["rev-list", "--bisect-all", &self.bad, "--not"]
            .into_iter()
            .chain(self.good.iter().map(String::as_str));
        let listed = checkout
            .run_git(&words.collect::<Vec<_>>())
            .ok_or_else(|| {
                UserError::new("git cannot list the commits between the two")
                    .with_fix("fetch them all")
            })?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split(' ').next())
            .filter(|id| *id != self.bad)
            .map(str::to_owned)
            .collect())
    }

    pub fn mark(&mut self, commit: String, mark: &CommitStatus) {
        match mark {
            CommitStatus::Good => self.good.push(commit),
            CommitStatus::Bad => self.bad = commit,
            CommitStatus::Skipped(_) => _ = self.skipped.insert(commit),
        }
    }
}
