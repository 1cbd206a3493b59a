//! One change, and the list of them between two runs.

use serde::Serialize;

use super::profile::RunDiffProfile;

/// In the order shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeDirection {
    Regression,
    Improvement,
    Neutral,
}

/// What a change is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeTopic {
    Outcome,
    Finding,
    Gap,
    Rule,
    Reclassified,
    Action,
    Harness,
    Field,
    Call,
    Usage,
    Value,
}

/// Something that differs between two runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DiffChange {
    pub direction: ChangeDirection,
    pub topic: ChangeTopic,
    pub subject: String,
    pub before: String,
    pub after: String,
}

impl std::fmt::Display for DiffChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = if self.subject.is_empty() {
            String::new()
        } else {
            format!(" {}", self.subject)
        };
        write!(
            f,
            "{}{subject}: {} → {}",
            self.topic, self.before, self.after
        )
    }
}

/// Collects the changes between two runs.
pub struct DiffChangeCollector<'a> {
    pub before: &'a RunDiffProfile,
    pub after: &'a RunDiffProfile,
    pub list: Vec<DiffChange>,
}

impl DiffChangeCollector<'_> {
    /// An agent that did nothing leaves events out, and that is neither a loss nor, next time, a gain.
    pub fn add(
        &mut self,
        direction: ChangeDirection,
        topic: ChangeTopic,
        subject: impl Into<String>,
        [before, after]: [String; 2],
    ) {
        let telling = match direction {
            _ if topic == ChangeTopic::Outcome => true,
            ChangeDirection::Regression => self.after.is_conclusive(),
            _ => self.before.is_conclusive(),
        };
        let direction = if telling {
            direction
        } else {
            ChangeDirection::Neutral
        };
        self.list.push(DiffChange {
            direction,
            topic,
            subject: subject.into(),
            before,
            after,
        });
    }
}
