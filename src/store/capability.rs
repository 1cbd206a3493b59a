//! What a run has shown of each thing that Beacon can capture. The matrix adds these up.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Something that an agent does, and that an audit asks about.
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
    Prompt,
    Command,
    Read,
    Write,
    Edit,
    Mcp,
    Approval,
    Denial,
    Failure,
    Subagent,
    Tokens,
    Cost,
    Redaction,
}

/// How much of a capability reaches the log. Later ones need more attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum CaptureLevel {
    #[strum(serialize = "not tested")]
    NotTested,
    #[strum(serialize = "not sent")]
    NotSent,
    #[serde(rename = "captured")]
    #[strum(serialize = "captured")]
    Whole,
    #[strum(serialize = "partly")]
    Partly,
    #[strum(serialize = "missing")]
    Missing,
}

/// The comparisons that bear on one capability. A run has one only for what its agent did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CapabilityResult {
    /// How often its essence, such as a command's text, was logged rightly, and how often it was not.
    pub right: usize,
    pub wrong: usize,
    /// How often something else about it was logged wrongly.
    pub flawed: usize,
    /// How often the agent did not send it, or sent it wrongly.
    pub unsent: usize,
    /// The known gaps that excuse these faults.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub gaps: BTreeSet<String>,
    /// The checks that failed for them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub failures: BTreeSet<String>,
}

pub type CapabilityResults = BTreeMap<CaptureCapability, CapabilityResult>;

impl CapabilityResult {
    pub fn capture_level(&self) -> CaptureLevel {
        match (self.right, self.wrong + self.flawed) {
            (0, 0) => CaptureLevel::NotSent,
            (0, _) => CaptureLevel::Missing,
            (_, 0) if self.unsent == 0 => CaptureLevel::Whole,
            _ => CaptureLevel::Partly,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.right += other.right;
        self.wrong += other.wrong;
        self.flawed += other.flawed;
        self.unsent += other.unsent;
        self.gaps.extend(other.gaps.iter().cloned());
        self.failures.extend(other.failures.iter().cloned());
    }
}
