//! What `explore` has found, while it runs and when it ends.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::agent::AgentName;
use crate::base::error::UserError;
use crate::base::text::pluralize;
use crate::engine::explore::{FailureCause, GeneratedSession};
use crate::store::JudgedRun;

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

    pub fn explains(&self, session: &GeneratedSession, cause: &FailureCause) -> bool {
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

/// What to say of the agents that were left out, if there are any.
pub fn skipped_agents_note(agents: &[AgentName]) -> Option<String> {
    let names: Vec<&str> = agents.iter().map(|agent| agent.as_str()).collect();
    (!names.is_empty()).then(|| format!("left out: {} (no such path)", names.join(", ")))
}
