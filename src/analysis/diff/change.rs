//! Defines one difference between two saved runs, and the list in which differences are collected.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::analysis::judge::clip_around_difference;
use crate::analysis::judge::trace::{RecordId, RecordSubject};

/// Whether a change is for the worse, for the better or neither. Changes are shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeDirection {
    Regression,
    Improvement,
    #[strum(serialize = "behaviour change")]
    Neutral,
}

impl ChangeDirection {
    pub const ALL: [Self; 3] = [Self::Regression, Self::Improvement, Self::Neutral];
}

/// What kind of thing changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeTopic {
    /// Whether the run got far enough to be judged.
    Outcome,
    /// An assertion of the scenario's.
    Assertion,
    /// A fault that a known gap describes.
    Gap,
    /// Any other fault, or a warning.
    Finding,
    /// Whether one of Beacon's threat rules fired.
    Rule,
    /// A convention that is not about one event, such as which hooks an install sets up.
    Convention,
    /// Whether a record has an event.
    Event,
    /// A field of an event.
    Field,
    /// A step of a snapshot, or the requests to a fake service.
    Snapshot,
}

/// Identifies a change across runs and agents, whichever record shows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ChangeKey {
    pub direction: ChangeDirection,
    pub topic: ChangeTopic,
    /// What has happened, in words. Changes with the same cause are reported together.
    pub cause: String,
    /// The dotted path of the field that differs. Empty if the change is not about one field.
    pub field: String,
}

/// Something that differs between two runs in the same way for one or more records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DiffChange {
    #[serde(flatten)]
    pub key: ChangeKey,
    /// The first of those records, which serves as the example.
    pub subject: String,
    /// The example in the earlier run, as text to show.
    pub before: String,
    /// The example in the later run, as text to show.
    pub after: String,
    /// For a snapshot, the example's input and a short diff of its result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    #[serde(skip)]
    pub records: BTreeSet<RecordId>,
}

impl DiffChange {
    /// Returns a text such as `command.command of Bash "ls" (result): "ls" → missing`.
    pub fn example(&self) -> String {
        let field = match self.key.field.as_str() {
            "" => String::new(),
            path => format!("{path} of "),
        };
        format!("{field}{}: {} → {}", self.subject, self.before, self.after)
    }
}

impl std::fmt::Display for DiffChange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}. {}", self.key.cause, self.example())
    }
}

/// One way in which one record differs.
pub(super) struct RecordDifference {
    pub key: ChangeKey,
    pub record: RecordId,
    /// What to show for the earlier and for the later run.
    pub shown: [String; 2],
    /// Whether the record has appeared, vanished or become another kind of event. Its other
    /// differences then follow from this one.
    pub changes_whole_record: bool,
}

impl RecordDifference {
    /// Returns a difference that is not about one field.
    pub fn new(
        direction: ChangeDirection,
        topic: ChangeTopic,
        cause: impl Into<String>,
        record: RecordId,
        shown: [String; 2],
    ) -> Self {
        Self {
            key: ChangeKey {
                direction,
                topic,
                cause: cause.into(),
                field: String::new(),
            },
            record,
            shown,
            changes_whole_record: false,
        }
    }

    /// Whether `other`, a difference with the same subject, is a consequence of this one.
    fn explains(&self, other: &Self) -> bool {
        use ChangeDirection::{Improvement, Neutral, Regression};
        let is_same_record = self.record == other.record;
        let is_same_field = !self.key.field.is_empty() && self.key.field == other.key.field;
        let is_lost_value = is_same_record && other.key.topic == ChangeTopic::Field;
        let changes_its_record = self.changes_whole_record && is_same_record;

        match (self.key.direction, other.key.direction) {
            // The other reports of a call change with the one that became right or wrong.
            (Regression | Improvement, Neutral) => self.changes_whole_record || is_same_field,
            // The lost value described the wrong kind of event.
            (Improvement, Regression) => self.changes_whole_record && is_lost_value,
            (Regression, Regression) => {
                changes_its_record || (is_lost_value && self.key.topic != ChangeTopic::Field)
            }
            (Improvement, Improvement) | (Neutral, Neutral) => changes_its_record,
            (Regression, Improvement) | (Neutral, Regression | Improvement) => false,
        }
    }
}

/// Returns two values for display, each in quotes or as `missing`, with their difference in view.
pub(super) fn show_values(values: [Option<&str>; 2]) -> [String; 2] {
    clip_around_difference(values).map(|value| match value {
        Some(value) => format!("\"{value}\""),
        None => "missing".to_owned(),
    })
}

/// Turns the differences of single records into changes, sorted with the regressions first. A
/// difference that follows from another takes the cause of that one.
pub(super) fn merge_differences(mut differences: Vec<RecordDifference>) -> Vec<DiffChange> {
    differences.sort_by_key(|difference| {
        (
            !difference.changes_whole_record,
            difference.key.direction,
            difference.key.topic,
        )
    });

    let mut changes: BTreeMap<ChangeKey, DiffChange> = BTreeMap::new();
    let mut earlier_by_subject: BTreeMap<&RecordSubject, Vec<&RecordDifference>> = BTreeMap::new();
    for difference in &differences {
        let earlier = earlier_by_subject
            .entry(&difference.record.subject)
            .or_default();
        let mut key = difference.key.clone();
        let origins = earlier.iter().filter(|origin| origin.explains(difference));
        let nearest_origin = origins.min_by_key(|origin| {
            (
                origin.key.direction == ChangeDirection::Neutral,
                origin.record != difference.record,
            )
        });
        if let Some(origin) = nearest_origin {
            key = ChangeKey {
                field: key.field,
                ..origin.key.clone()
            };
        }
        if difference.changes_whole_record || difference.key.direction != ChangeDirection::Neutral {
            earlier.push(difference);
        }

        let [before, after] = difference.shown.clone();
        let change = changes.entry(key.clone()).or_insert_with(|| DiffChange {
            key,
            subject: difference.record.to_string(),
            before,
            after,
            details: Vec::new(),
            records: BTreeSet::new(),
        });
        change.records.insert(difference.record.clone());
    }
    changes.into_values().collect()
}
