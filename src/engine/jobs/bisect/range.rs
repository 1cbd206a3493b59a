//! The commits that may still be the first bad one. It is noted in the cache, so that a search can go on later.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::problem::{Problem, Result};
use crate::beacon::checkout::{Checkout, short};

/// What one commit turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    Good,
    Bad,
    /// It cannot be tested, for this reason.
    Skipped(String),
}

/// What is known so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Range {
    good: Vec<String>,
    /// The earliest that is known to be.
    pub bad: String,
    /// Not noted: what kept a commit from being tested may have been the machine, so a later search tries it again.
    #[serde(skip)]
    pub skipped: BTreeSet<String>,
}

impl Range {
    pub fn new(checkout: &Checkout, good: &str, bad: &str) -> Result<Self> {
        if good == bad
            || checkout
                .git(&["merge-base", "--is-ancestor", good, bad])
                .is_none()
        {
            let what = format!("{} does not come before {}", short(good), short(bad));
            return Err(Problem::new(what)
                .fix("name the good commit first, and then a later one that is bad"));
        }
        Ok(Self {
            good: vec![good.to_owned()],
            bad: bad.to_owned(),
            skipped: BTreeSet::new(),
        })
    }

    /// The commits before the bad one that are not known to be good. Those that halve the range best come first.
    pub fn suspects(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let words = ["rev-list", "--bisect-all", &self.bad, "--not"]
            .into_iter()
            .chain(self.good.iter().map(String::as_str));
        let listed = checkout.git(&words.collect::<Vec<_>>()).ok_or_else(|| {
            Problem::new("git cannot list the commits between the two").fix("fetch them all")
        })?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split(' ').next())
            .filter(|id| *id != self.bad)
            .map(str::to_owned)
            .collect())
    }

    pub fn mark(&mut self, commit: String, mark: &Mark) {
        match mark {
            Mark::Good => self.good.push(commit),
            Mark::Bad => self.bad = commit,
            Mark::Skipped(_) => _ = self.skipped.insert(commit),
        }
    }
}
