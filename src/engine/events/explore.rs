//! The progress and the findings of the `explore` job, which runs randomly generated agent sessions
//! and *shrinks* each one that fails to the smallest session that still fails.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::agent::AgentName;
use crate::base::error::UserError;
use crate::base::text::pluralize;
use crate::engine::explore::{FailureCause, GeneratedSession};
use crate::store::JudgedRun;

/// What separates the kind of step from the edge case in a label such as `shell: 512 bytes`.
const LABEL_SEPARATOR: &str = ": ";

/// The state of an exploration. It is reported while the job runs, and is also the job's result.
#[derive(Clone, Debug, Default)]
pub struct ExploreProgress {
    /// How many generated sessions have run, not counting those that were tried while shrinking.
    pub session_count: u64,
    pub findings: Vec<ExploreFinding>,
    /// The ids of the known gaps (confirmed faults that do not fail a run) that occurred in any
    /// session.
    pub known_gaps: BTreeSet<String>,
    /// Whether the reference collector, our own small substitute, is tested instead of Beacon.
    pub uses_reference: bool,
    /// Whether the binaries are tested without being built first, because of `--no-build`.
    pub no_build: bool,
    /// The reasons why the tested binaries may be older than their sources.
    pub stale_reasons: Vec<String>,
    /// Whether the user stopped the job.
    pub was_stopped: bool,
    /// The error that ended the job early, if any.
    pub error: Option<UserError>,
    /// The chosen agents that support none of the chosen collection modes (ways for Beacon to
    /// collect).
    pub skipped_agents: Vec<AgentName>,
    /// Whether a failing session is being shrunk at the moment.
    pub is_shrinking: bool,
}

/// One distinct failure, with a saved session that shows it.
#[derive(Clone, Debug, Serialize)]
pub struct ExploreFinding {
    pub agent: AgentName,
    /// Every cause for which the saved session fails. The first is the one that led to the finding.
    pub causes: Vec<FailureCause>,
    /// Labels for what the saved session contains. A label names a kind of step, such as `shell`,
    /// or an edge case in such a step, such as `shell: 512 bytes`.
    pub traits: BTreeSet<String>,
    /// How many steps the saved session has.
    pub steps: usize,
    /// The numbers of the generated sessions that failed in this way.
    pub sessions: Vec<u64>,
    /// Whether the saved session is a shrunk one.
    pub form: ShrinkOutcome,
    /// The scenario file that the session was saved to.
    pub scenario: PathBuf,
    /// The command line that runs this scenario.
    pub command: String,
    /// The saved session's run.
    #[serde(skip)]
    pub run: JudgedRun,
}

/// The result of trying to make a failing session smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShrinkOutcome {
    /// The saved session is the smallest that was found to fail for the same cause.
    Shrunk,
    /// The session was saved unchanged, because shrinking was turned off or could not finish.
    Whole,
    /// The session did not fail when it was run again, so its failure depends on timing.
    NotRepeated,
}

impl ExploreProgress {
    /// Returns a note that names the skipped agents, or `None` if there are none.
    pub fn skipped_agents_note(&self) -> Option<String> {
        skipped_agents_note(&self.skipped_agents)
    }

    /// Whether the job ran at least one session, was not cut short, and found nothing.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
            && self.session_count > 0
            && !self.was_stopped
            && self.error.is_none()
    }
}

impl ExploreFinding {
    /// Returns a line with the agent, the collection mode and the main cause of the failure.
    pub fn headline(&self) -> String {
        let mode = self.run.meta.collection_mode();
        let cause = self.causes.first().map(ToString::to_string);
        format!("{} via {mode}: {}", self.agent, cause.unwrap_or_default())
    }

    /// Returns a line such as `1 step (shell: 512 bytes), seen in 3 sessions`.
    pub fn summary_line(&self) -> String {
        let sessions = pluralize(self.sessions.len(), "session");
        match self.form {
            ShrinkOutcome::Shrunk => format!(
                "{} ({}), seen in {sessions}",
                pluralize(self.steps, "step"),
                self.most_specific_labels().join("; ")
            ),
            ShrinkOutcome::Whole => format!("not reduced, seen in {sessions}"),
            ShrinkOutcome::NotRepeated => {
                format!("seen in {sessions}, and not when it was run again")
            }
        }
    }

    /// Returns the saved session's labels, except those that another label implies. For example,
    /// `shell` is left out if there is also `shell: 512 bytes`.
    fn most_specific_labels(&self) -> Vec<&str> {
        let mut labels = Vec::new();
        for label in &self.traits {
            let prefix = format!("{label}{LABEL_SEPARATOR}");
            if !self.traits.iter().any(|other| other.starts_with(&prefix)) {
                labels.push(label.as_str());
            }
        }
        labels
    }

    /// Whether another session's failure for `cause` is the same failure as this finding. It is if
    /// the agent and the cause match, and `session` has every edge case of the saved session. If
    /// the saved session has no edge case, `session` must have all its kinds of steps.
    pub fn explains(&self, session: &GeneratedSession, cause: &FailureCause) -> bool {
        let session_labels = session.feature_labels();
        let required_edge_cases = edge_cases(&self.traits);
        let has_required_features = if required_edge_cases.is_empty() {
            self.traits.is_subset(&session_labels)
        } else {
            // An edge case breaks a field for the same reason, whichever kind of step has it.
            required_edge_cases.is_subset(&edge_cases(&session_labels))
        };
        self.agent == session.agent && self.causes.contains(cause) && has_required_features
    }
}

/// Returns the edge cases that labels name, such as `512 bytes` for `shell: 512 bytes`.
fn edge_cases(labels: &BTreeSet<String>) -> BTreeSet<&str> {
    labels
        .iter()
        .filter_map(|label| label.split_once(LABEL_SEPARATOR))
        .map(|(_step_kind, edge_case)| edge_case)
        .collect()
}

/// Returns a note that these agents were left out because they support none of the chosen
/// collection modes, or `None` if the list is empty.
pub fn skipped_agents_note(agents: &[AgentName]) -> Option<String> {
    if agents.is_empty() {
        return None;
    }
    let names: Vec<&str> = agents.iter().map(|agent| agent.as_str()).collect();
    Some(format!(
        "left out: {} (collection mode not supported, or unknown to this Beacon)",
        names.join(", ")
    ))
}
