//! Compares the events that two runs logged for the same record, field by field. This finds what
//! the judge's checks do not: a true value that has changed, appeared or gone.

use std::collections::BTreeSet;

use super::change::{ChangeDirection, ChangeKey, ChangeTopic, RecordDifference, show_values};
use super::event_pairing::PairedEvents;
use super::input_noise::comes_from_input;
use super::traced_run::{ComparableEvent, TracedRun};
use crate::analysis::judge::is_redacted_or_truncated;
use crate::analysis::judge::trace::{RecordId, RecordSubject};
use crate::format::scenario::mapping::{ACTION_FIELD, MappedConvention, MappingSet};

/// A shorter value, such as `0`, is too common for a copy elsewhere in the log to mean anything.
const MIN_DISTINCTIVE_BYTES: usize = 4;

/// Compares the events of an earlier and a later run.
struct EventComparer<'a> {
    before: &'a TracedRun,
    after: &'a TracedRun,
    mappings: &'a MappingSet,
    /// Every value in the later run's log.
    later_values: BTreeSet<&'a str>,
    differences: Vec<RecordDifference>,
}

pub fn compare_events(runs: [&TracedRun; 2], mappings: &MappingSet) -> Vec<RecordDifference> {
    let [before, after] = runs;
    let later_values = after.all_events().flat_map(|event| event.fields.values());
    let mut comparer = EventComparer {
        before,
        after,
        mappings,
        later_values: later_values.map(String::as_str).collect(),
        differences: Vec::new(),
    };

    let records: BTreeSet<&RecordId> = runs
        .iter()
        .flat_map(|run| run.events_by_record.keys())
        .collect();
    for record in records {
        comparer.compare_record(record);
    }
    comparer.compare_unmatched_events();
    comparer.differences
}

impl EventComparer<'_> {
    fn compare_record(&mut self, record: &RecordId) {
        let [earlier, later] = [self.before, self.after].map(|run| {
            let events = run.events_by_record.get(record);
            events.map_or(&[][..], Vec::as_slice)
        });
        let mut paired = PairedEvents::by_content(earlier, later);
        paired.pair_rest_in_order();
        for pair in paired.pairs {
            self.compare_fields(record, pair);
        }

        // The agent sends more or fewer records of a kind, such as metrics, as time passes.
        let is_count_arbitrary = matches!(record.subject, RecordSubject::Session(_))
            && !earlier.is_empty()
            && !later.is_empty();
        if is_count_arbitrary || self.has_fault_in(record, "") {
            return;
        }
        for event in paired.only_before {
            self.add_lost_event(record, event);
        }
        for event in paired.only_after {
            self.add_new_event(record, event);
        }
    }

    /// Compares the events that have no known source, which only their content can pair.
    fn compare_unmatched_events(&mut self) {
        let record_of = |event: &ComparableEvent| {
            let name = format!("{} {}", event.text(ACTION_FIELD), event.key_field);
            RecordId::named(name.trim_end())
        };
        let paired =
            PairedEvents::by_content(&self.before.unmatched_events, &self.after.unmatched_events);
        for pair in paired.pairs {
            self.compare_fields(&record_of(pair[0]), pair);
        }

        // Beside a real agent's records, an event with no source is invented, which is a fault that
        // the checks report.
        if self.before.events_by_record.is_empty() && self.after.events_by_record.is_empty() {
            for event in paired.only_before {
                self.add_lost_event(&record_of(event), event);
            }
            for event in paired.only_after {
                self.add_new_event(&record_of(event), event);
            }
        }
    }

    /// Whether either run has a fault in this field of the record, or for an empty `path`, in the
    /// record as a whole. The comparison of the checks has then decided about it.
    fn has_fault_in(&self, record: &RecordId, path: &str) -> bool {
        let all_checks = [self.before, self.after]
            .into_iter()
            .filter_map(|run| run.checks_of(record));
        all_checks.flatten().any(|(check, results)| {
            let is_inside_field = !check.field.is_empty()
                && path
                    .strip_prefix(&check.field)
                    .is_some_and(|rest| rest.starts_with('.'));
            (check.field == path || is_inside_field)
                && (!results.faults.is_empty() || results.has_intermittent_fault)
        })
    }

    fn compare_fields(&mut self, record: &RecordId, pair: [&ComparableEvent; 2]) {
        let paths: BTreeSet<&String> = pair.iter().flat_map(|event| event.fields.keys()).collect();
        for path in paths {
            let values = pair.map(|event| event.fields.get(path).map(String::as_str));
            if values[0] == values[1] || self.has_fault_in(record, path) {
                continue;
            }
            // The judge reports a fault once, though a second field may repeat the wrong value.
            let repeats_fault = pair[0].fields.iter().any(|(other_path, value)| {
                values == [Some(value.as_str()), Some(pair[1].text(other_path))]
                    && self.has_fault_in(record, other_path)
            });
            if repeats_fault {
                continue;
            }
            let (direction, cause) = match values {
                _ if follows_from_leak(path, pair) => continue,
                [Some(_), Some(_)] if comes_from_input(path, pair) => continue,
                [Some(_), Some(_)] => (ChangeDirection::Neutral, "has a different value"),
                [None, _] => (ChangeDirection::Neutral, "is new"),
                [Some(_), None] if self.is_value_lost(record, path, pair) => (
                    ChangeDirection::Regression,
                    "is gone, its value is not logged anywhere else, and no mapping declares the \
                     removal",
                ),
                [Some(_), None] => (ChangeDirection::Neutral, "is gone"),
            };
            // The attributes in `raw` come and go together.
            let name = match path.split_once('.') {
                Some(("raw", _)) => "a field under `raw`",
                _ => path,
            };
            self.differences.push(RecordDifference {
                key: ChangeKey {
                    direction,
                    topic: ChangeTopic::Field,
                    cause: format!("{name} {cause}"),
                    field: path.clone(),
                },
                record: record.clone(),
                shown: show_values(values),
                changes_whole_record: path == ACTION_FIELD,
            });
        }
    }

    /// Whether the value of a field that the later event lacks has left the log undeclared.
    fn is_value_lost(&self, record: &RecordId, path: &str, pair: [&ComparableEvent; 2]) -> bool {
        let [earlier, later] = pair;
        let value = earlier.text(path);
        // Such a value described the kind of event that this no longer is.
        let is_flag_of_old_action = earlier.text(ACTION_FIELD) != later.text(ACTION_FIELD)
            && matches!(value, "true" | "false");
        if is_flag_of_old_action || self.is_field_declared(path) {
            return false;
        }

        let is_distinctive = value.len() >= MIN_DISTINCTIVE_BYTES && !value.starts_with("{{");
        if is_distinctive && self.later_values.contains(value) {
            return false;
        }
        // A common value, or the placeholder of an id, is known only by the company that it keeps.
        let mut related_events = self.after.events_about(&record.subject);
        related_events.push(later);
        let last_name = |path: &str| path.rsplit(['.', '_']).next().map(str::to_owned);
        for event in related_events {
            for (other_path, other_value) in &event.fields {
                let is_moved = other_value == value
                    && (!earlier.fields.contains_key(other_path)
                        || last_name(other_path) == last_name(path));
                if is_moved || (is_distinctive && other_value.contains(value)) {
                    return false;
                }
            }
        }
        true
    }

    /// Whether the checkout's own mappings say something about this field, or one that holds it.
    fn is_field_declared(&self, path: &str) -> bool {
        self.mappings.own_mappings().iter().any(|mapping| {
            let MappedConvention::Field { path: mapped, .. } = &mapping.convention else {
                return false;
            };
            let rest = path.strip_prefix(mapped.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }

    /// Whether the mappings say that a record has no event. The earlier run, which has one, then
    /// differs from them. If the agent no longer reports the record at all, they must declare a
    /// behaviour, such as which hooks are installed.
    fn is_absence_declared(&self, record: &RecordId) -> bool {
        if self.after.checks_of(record).is_none() && record.stage.is_some() {
            let mut own_mappings = self.mappings.own_mappings().iter();
            if own_mappings
                .any(|mapping| matches!(mapping.convention, MappedConvention::Behaviour { .. }))
            {
                return true;
            }
        }
        let mut checks = self.before.checks_of(record).into_iter().flatten();
        checks
            .any(|(check, results)| check.field.is_empty() && !results.other_conventions.is_empty())
    }

    fn add_lost_event(&mut self, record: &RecordId, event: &ComparableEvent) {
        let action = event.text(ACTION_FIELD);
        let has_other_event = match &record.subject {
            RecordSubject::Named(_) => !event.key_field.is_empty(),
            subject => !self.after.events_about(subject).is_empty(),
        };
        let is_key_field_kept =
            event.key_field.is_empty() || self.later_values.contains(event.key_field.as_str());
        let is_still_reported = has_other_event && is_key_field_kept;
        let (direction, cause) = if is_still_reported || self.is_absence_declared(record) {
            (
                ChangeDirection::Neutral,
                format!("some {action} events are gone"),
            )
        } else {
            let cause =
                format!("some {action} events are gone, and no mapping declares the removal");
            (ChangeDirection::Regression, cause)
        };
        let shown = [action.to_owned(), "not logged".to_owned()];
        self.add_event_difference(direction, cause, record, shown);
    }

    fn add_new_event(&mut self, record: &RecordId, event: &ComparableEvent) {
        let action = event.text(ACTION_FIELD);
        let cause = format!("some {action} events are new");
        let shown = ["not logged".to_owned(), action.to_owned()];
        self.add_event_difference(ChangeDirection::Neutral, cause, record, shown);
    }

    fn add_event_difference(
        &mut self,
        direction: ChangeDirection,
        cause: String,
        record: &RecordId,
        shown: [String; 2],
    ) {
        let difference =
            RecordDifference::new(direction, ChangeTopic::Event, cause, record.clone(), shown);
        self.differences.push(difference);
    }
}

/// Whether a field differs because a secret leaks into only one of the events, which the checks report.
fn follows_from_leak(path: &str, pair: [&ComparableEvent; 2]) -> bool {
    pair[0].leak_count != pair[1].leak_count
        && (path.starts_with("content.")
            || pair
                .iter()
                .any(|event| is_redacted_or_truncated(event.text(path))))
}
