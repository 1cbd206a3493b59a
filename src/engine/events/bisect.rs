//! How a search ends: with the first bad commit, or with what was known when the user stopped it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::text::pluralize;
use crate::beacon::checkout::short_commit_id;
use crate::store::JudgedRun;

/// What a search has come to.
pub enum BisectOutcome {
    Found(FirstBadCommit),
    /// `None` before both ends had been tested.
    Stopped(Option<BisectProgress>),
}

/// How far a search had come. The same search goes on from there.
#[derive(Serialize)]
pub struct BisectProgress {
    pub earliest_bad: String,
    /// The first line of its message.
    pub subject: String,
    /// The commits before it that are not known to be good.
    pub commits_left: Vec<String>,
}

impl BisectProgress {
    pub fn headline(&self) -> String {
        let (commit, left) = (
            short_commit_id(&self.earliest_bad),
            pluralize(self.commits_left.len(), "earlier commit"),
        );
        format!(
            "The earliest bad commit so far is {commit} {}, with {left} left to try",
            self.subject
        )
    }
}

/// The first bad commit.
#[derive(Serialize)]
pub struct FirstBadCommit {
    pub first_bad: String,
    /// The first line of its message.
    pub subject: String,
    /// Commits just before it that could not be tested, and so may be the first bad one.
    pub could_also_be: Vec<String>,
    pub skipped_commits: BTreeSet<String>,
    /// Whether replays stood in for sessions.
    pub replayed: bool,
    /// Its runs that fail.
    #[serde(skip)]
    pub runs: Vec<JudgedRun>,
}

impl FirstBadCommit {
    /// Its commit and subject.
    pub fn headline(&self) -> String {
        format!("{} {}", short_commit_id(&self.first_bad), self.subject)
    }

    /// A sentence, if an earlier commit could not be tested.
    pub fn untested_commits_note(&self) -> Option<String> {
        let others: Vec<&str> = self
            .could_also_be
            .iter()
            .map(|commit| short_commit_id(commit))
            .collect();
        (!others.is_empty()).then(|| {
            format!(
                "It could also be {}, which could not be tested.",
                others.join(" or ")
            )
        })
    }
}
