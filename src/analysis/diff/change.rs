//! Defines one difference between two saved runs, and the list in which differences are collected.

use serde::Serialize;

use super::profile::RunDiffProfile;

/// Whether a change is for the worse, for the better or neither. Changes are shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeDirection {
    Regression,
    Improvement,
    Neutral,
}

/// What kind of thing changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeTopic {
    /// The outcome of the verdict, such as PASS or FAIL.
    Outcome,
    /// A failure, in two runs that both fail.
    Finding,
    /// Whether a known gap (an excused fault) occurred or was fixed.
    Gap,
    /// Whether one of Beacon's threat rules fired.
    Rule,
    /// The action under which the same events were logged.
    Reclassified,
    /// The number of events with one action.
    Action,
    /// Whether any event was logged for a harness, which is Beacon's word for an agent.
    Harness,
    /// The number of events that have a value in one field.
    Field,
    /// A value that was logged for one tool call.
    Call,
    /// A total of tokens or cost.
    Usage,
    /// The values in one field, over all the events with one action.
    Value,
}

/// Something that differs between two runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DiffChange {
    pub direction: ChangeDirection,
    pub topic: ChangeTopic,
    /// What changed, such as the name of an action. Empty for a change of outcome.
    pub subject: String,
    /// The state in the earlier run, as text to show.
    pub before: String,
    /// The state in the later run, as text to show.
    pub after: String,
}

impl std::fmt::Display for DiffChange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = if self.subject.is_empty() {
            String::new()
        } else {
            format!(" {}", self.subject)
        };
        write!(
            formatter,
            "{}{subject}: {} → {}",
            self.topic, self.before, self.after
        )
    }
}

/// Collects the changes between two runs.
pub struct DiffChangeCollector<'a> {
    pub before: &'a RunDiffProfile,
    pub after: &'a RunDiffProfile,
    /// The changes that have been found so far.
    pub list: Vec<DiffChange>,
}

impl DiffChangeCollector<'_> {
    /// Adds a change, which may be downgraded to neutral.
    ///
    /// A run that neither passed nor failed may lack events only because its agent did nothing. A
    /// regression therefore counts only if the later run passed or failed, and an improvement only
    /// if the earlier one did. A change of outcome always keeps its direction.
    pub fn add(
        &mut self,
        direction: ChangeDirection,
        topic: ChangeTopic,
        subject: impl Into<String>,
        [before, after]: [String; 2],
    ) {
        let is_direction_reliable = match direction {
            _ if topic == ChangeTopic::Outcome => true,
            ChangeDirection::Regression => self.after.is_conclusive(),
            _ => self.before.is_conclusive(),
        };
        let direction = if is_direction_reliable {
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
