//! The result of the `bisect` job, which searches Beacon's git history for the first commit at
//! which scenarios fail.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::text::pluralize;
use crate::beacon::checkout::short_commit_id;
use crate::store::JudgedRun;

/// How a bisection ended.
pub enum BisectOutcome {
    Found(FirstBadCommit),
    /// The user stopped it. The progress is `None` if both ends had not yet been tested.
    Stopped(Option<BisectProgress>),
}

/// How far a stopped bisection had come. Running the same command again resumes from here.
#[derive(Serialize)]
pub struct BisectProgress {
    /// The full id of the earliest commit that is known to be bad.
    pub earliest_bad: String,
    /// The first line of that commit's message.
    pub subject: String,
    /// The commits before it that are not known to be good.
    pub commits_left: Vec<String>,
}

impl BisectProgress {
    /// Returns a sentence that names the earliest bad commit and counts the commits left to test.
    pub fn headline(&self) -> String {
        format!(
            "The earliest bad commit so far is {} {}, with {} left to try",
            short_commit_id(&self.earliest_bad),
            self.subject,
            pluralize(self.commits_left.len(), "earlier commit")
        )
    }
}

/// The commit that a finished bisection found, and the evidence for it.
#[derive(Serialize)]
pub struct FirstBadCommit {
    /// The commit's full id.
    pub first_bad: String,
    /// The first line of the commit's message.
    pub subject: String,
    /// The commits just before it that could not be tested. Any of them may be the first bad one.
    pub could_also_be: Vec<String>,
    /// Every commit that could not be tested, for example because it does not build.
    pub skipped_commits: BTreeSet<String>,
    /// Whether the commits were tested by replaying what an agent had sent earlier, and not by
    /// running a real agent at each one.
    pub replayed: bool,
    /// The runs that show the failure at this commit.
    #[serde(skip)]
    pub runs: Vec<JudgedRun>,
}

impl FirstBadCommit {
    /// Returns the commit's short id, followed by its subject.
    pub fn headline(&self) -> String {
        format!("{} {}", short_commit_id(&self.first_bad), self.subject)
    }

    /// Returns a sentence on the untested commits that may be the first bad one instead, or `None`
    /// if there are none.
    pub fn untested_commits_note(&self) -> Option<String> {
        if self.could_also_be.is_empty() {
            return None;
        }
        let short_ids: Vec<&str> = self
            .could_also_be
            .iter()
            .map(|commit| short_commit_id(commit))
            .collect();
        Some(format!(
            "It could also be {}, which could not be tested.",
            short_ids.join(" or ")
        ))
    }
}
