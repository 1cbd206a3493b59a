//! Records how well Beacon captured each kind of agent activity in one run.
//!
//! The results are saved in the run's verdict. The `matrix` command adds them up over many runs, to
//! show what Beacon captures for each agent and collection mode (`--via`).

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A kind of agent activity that an audit asks about, and that Beacon should therefore capture.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CaptureCapability {
    /// The user submitted a prompt.
    Prompt,
    /// The agent ran a shell command.
    Command,
    /// The agent read a file.
    Read,
    /// The agent wrote a whole file.
    Write,
    /// The agent edited or deleted a file.
    Edit,
    /// The agent called a tool of an MCP server.
    Mcp,
    /// A tool call was allowed.
    Approval,
    /// A tool call was denied.
    Denial,
    /// A tool call failed.
    Failure,
    /// The agent started a subagent.
    Subagent,
    /// The number of tokens that the model used.
    Tokens,
    /// What the model's answers cost.
    Cost,
    /// A secret passed through the session, and must be kept out of the log.
    Redaction,
}

/// How much of a capability reaches Beacon's log. Later variants need more attention.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum CaptureLevel {
    /// No run had the agent do it.
    #[strum(serialize = "not tested")]
    NotTested,
    /// The agent did it, but sent Beacon nothing to log.
    #[strum(serialize = "not sent")]
    NotSent,
    /// It was logged correctly every time that it was sent.
    #[serde(rename = "captured")]
    #[strum(serialize = "captured")]
    Whole,
    /// Nothing was wrong in the runs so far, but other scenarios that test it have not run. Only a
    /// cell of the matrix has this level, and never a single run.
    #[strum(serialize = "ok so far")]
    Incomplete,
    /// It was logged correctly at least once, but something was also wrong or not sent.
    #[strum(serialize = "partly")]
    Partly,
    /// It was never logged correctly.
    #[strum(serialize = "missing")]
    Missing,
}

/// How often one capability was logged correctly or not, as counted when the run was checked.
///
/// A capability's *key field* is the one that an audit needs most, such as a command's text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CapabilityResult {
    /// How often the key field was logged correctly.
    pub right: usize,
    /// How often the key field was missing from the log or wrong in it.
    pub wrong: usize,
    /// How often something other than the key field was logged wrongly.
    pub flawed: usize,
    /// How often the agent did not send the activity to Beacon, or sent it wrongly.
    pub unsent: usize,
    /// The ids of the known gaps (documented faults that do not fail a run) that excuse some of
    /// these faults.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub gaps: BTreeSet<String>,
    /// The names of the checks that failed because of the other faults.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub failures: BTreeSet<String>,
}

/// The results of one run. There is an entry only for each capability that the agent used.
pub type CapabilityResults = BTreeMap<CaptureCapability, CapabilityResult>;

impl CapabilityResult {
    /// Summarises the counts as one level.
    pub fn capture_level(&self) -> CaptureLevel {
        let was_logged_correctly = self.right > 0;
        let was_logged_wrongly = self.wrong + self.flawed > 0;
        match (was_logged_correctly, was_logged_wrongly) {
            (false, false) => CaptureLevel::NotSent,
            (false, true) => CaptureLevel::Missing,
            // What a known fault of the agent's has kept from Beacon does not count against it.
            (true, false) if self.failures.is_empty() => CaptureLevel::Whole,
            (true, _) => CaptureLevel::Partly,
        }
    }

    /// Adds the counts, gaps and failures of `other` to these.
    pub fn merge(&mut self, other: &Self) {
        self.right += other.right;
        self.wrong += other.wrong;
        self.flawed += other.flawed;
        self.unsent += other.unsent;
        self.gaps.extend(other.gaps.iter().cloned());
        self.failures.extend(other.failures.iter().cloned());
    }
}
