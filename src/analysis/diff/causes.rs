//! Groups the changes of all compared runs by their cause, so that a report needs one line for each.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{ChangeDirection, ChangeTopic, DiffChange};
use super::run_pair::RunPairDiff;
use super::run_set::RunSetDiff;
use crate::analysis::judge::trace::RecordId;
use crate::format::scenario::mapping::ACTION_FIELD;

/// A shorter change, such as that of an exit code, may well have two causes.
const MIN_DISTINCTIVE_LENGTH: usize = 40;

/// One reason why records differ, across runs and agents.
#[derive(Clone, Debug)]
pub struct ChangeCause<'a> {
    /// The change that best shows the cause. Its key says what has happened.
    pub example: &'a DiffChange,
    /// The runs that the example is from.
    pub example_pair: &'a RunPairDiff,
    /// The dotted paths of all the fields that it affects.
    pub fields: BTreeSet<&'a str>,
    /// Each record that it affects, with the index of its pair of runs.
    records: BTreeSet<(usize, &'a RecordId)>,
    pub agents: BTreeSet<&'a str>,
}

impl ChangeCause<'_> {
    pub fn direction(&self) -> ChangeDirection {
        self.example.key.direction
    }

    /// Whether `other` is only another sign of this cause: it affects exactly the same records in the
    /// same direction, or it is a behaviour change in records that became right or wrong.
    fn includes(&self, other: &Self) -> bool {
        let other_key = &other.example.key;
        if other_key.topic == ChangeTopic::Gap {
            return false;
        }
        if self.direction() == other_key.direction {
            // One text can show in the output of several commands, and in several files.
            let is_same_text = other_key.topic == ChangeTopic::Snapshot
                && other.example.before.len() + other.example.after.len() >= MIN_DISTINCTIVE_LENGTH
                && (&self.example.before, &self.example.after)
                    == (&other.example.before, &other.example.after);
            return is_same_text || self.records == other.records;
        }
        other_key.direction == ChangeDirection::Neutral && other.records.is_subset(&self.records)
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    pub fn run_count(&self) -> usize {
        let pair_indexes = self.records.iter().map(|(index, _)| index);
        pair_indexes.collect::<BTreeSet<_>>().len()
    }
}

impl RunSetDiff {
    /// Returns the causes of all changes: first by direction, then the most telling first.
    pub fn causes(&self) -> Vec<ChangeCause<'_>> {
        let mut by_description: BTreeMap<_, ChangeCause<'_>> = BTreeMap::new();
        for (pair_index, pair) in self.scenarios.iter().enumerate() {
            for change in &pair.changes {
                let key = &change.key;
                let cause = by_description
                    .entry((key.direction, key.topic, &key.cause))
                    .or_insert_with(|| ChangeCause {
                        example: change,
                        example_pair: pair,
                        fields: BTreeSet::new(),
                        records: BTreeSet::new(),
                        agents: BTreeSet::new(),
                    });
                if example_rank(change) < example_rank(cause.example) {
                    cause.example = change;
                    cause.example_pair = pair;
                }
                if !key.field.is_empty() {
                    cause.fields.insert(&key.field);
                }
                cause
                    .records
                    .extend(change.records.iter().map(|record| (pair_index, record)));
                cause.agents.insert(pair.after.tested.agent.label());
            }
        }

        let mut causes: Vec<ChangeCause<'_>> = Vec::new();
        for cause in by_description.into_values() {
            let same_cause = causes.iter_mut().find(|earlier| earlier.includes(&cause));
            match same_cause {
                Some(earlier) => {
                    earlier.fields.extend(cause.fields);
                    if cause.example.key.topic == ChangeTopic::Snapshot {
                        earlier.records.extend(cause.records);
                    }
                }
                None => causes.push(cause),
            }
        }
        causes.sort_by_key(|cause| {
            let key = &cause.example.key;
            (
                key.direction,
                key.topic,
                std::cmp::Reverse(cause.record_count()),
            )
        });
        causes
    }

    /// Returns how many causes the changes in this direction have.
    pub fn count(&self, direction: ChangeDirection) -> usize {
        let causes = self.causes();
        causes
            .iter()
            .filter(|cause| cause.direction() == direction)
            .count()
    }
}

/// Orders the changes of one cause by how well they show it, the best first.
fn example_rank(change: &DiffChange) -> u8 {
    match change.key.field.as_str() {
        "" | ACTION_FIELD => 0,
        field if change.key.cause.contains(field) => 1,
        _ => 2,
    }
}
