//! Matches each event in Beacon's log to its *source*, which is the thing that it reports, such as
//! a telemetry record or a step that a hook should log.
//!
//! The algorithm is in [`super::matching`]. This module scores an event by checking its fields
//! against a source. For each final match, it records whether the event was logged too often and
//! whether each field is right.
//!
//! Results go to the *ledger*, which turns a failed comparison into a finding unless a *known gap*
//! (a documented fault) excuses it. An excused failure gets a *repair*, which is the edit to the
//! log that would undo the gap. Any other may get a suggested *mapping*, with which a contributor
//! can declare that the change was made on purpose.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::declared_changes::must_not_be_logged;
use super::expected_event::{build_expected_event, record_presence};
use super::field_checks::{CheckedField, check_event_fields};
use super::field_expectation::EventWithSource;
use super::matching::{MatchEvaluator, MatchSlot, MismatchScore, SlotMatcher};
use super::time_windows::arrival_window;
use super::{actions, mapping_suggestion};
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::base::text::pluralize;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// One thing that should become an event, and the log lines that have been matched to it.
pub type SourceSlot<'a> = MatchSlot<EventSource<'a>>;

/// Matches the events of one writer of the log to their sources. There is one matcher for Beacon's
/// collector, and one for its hooks and installer.
pub struct EventSourceMatcher<'a> {
    context: &'a JudgeContext<'a>,
    slot_matcher: SlotMatcher<'a, EventSource<'a>>,
    /// The dotted paths of the logged fields that there was nothing to check against.
    pub unchecked_fields: BTreeSet<String>,
}

impl<'a> EventSourceMatcher<'a> {
    /// Creates a matcher. `labels_of` returns the labels under which events can find a source,
    /// such as the name of its tool or its metric.
    pub fn new(
        context: &'a JudgeContext<'a>,
        slots: Vec<SourceSlot<'a>>,
        labels_of: impl Fn(&EventSource<'a>) -> Vec<&'a str>,
    ) -> Self {
        Self {
            context,
            slot_matcher: SlotMatcher::new(slots, labels_of),
            unchecked_fields: BTreeSet::new(),
        }
    }

    pub fn slots(&self) -> &[SourceSlot<'a>] {
        self.slot_matcher.slots()
    }

    /// Returns whether any event has fitted no source so far.
    pub fn has_deferred_events(&self) -> bool {
        self.slot_matcher.has_deferred_events()
    }

    /// Matches an event to the slot that its id names, and checks its fields.
    pub fn assign(
        &mut self,
        slot_index: usize,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut evaluator = FieldEvaluator::new(self.context, ledger, &mut self.unchecked_fields);
        self.slot_matcher
            .assign(slot_index, line, event, &mut evaluator);
    }

    /// Matches an event to a source that it fits, or keeps it until the log has ended. The `labels`
    /// are tried in turn, so the least specific comes last.
    pub fn match_or_defer(
        &mut self,
        labels: &[&str],
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let mut evaluator = FieldEvaluator::new(self.context, ledger, &mut self.unchecked_fields);
        self.slot_matcher
            .match_or_defer(labels, line, event, &mut evaluator);
    }

    /// Makes the reservations final. An event with redacted or truncated text only reserves its
    /// source, since a later event may fit that source better. Call this when the log has ended,
    /// before [`Self::match_deferred_events`].
    pub fn confirm_reservations(&mut self, ledger: &mut ComparisonLedger<'_>) {
        let mut evaluator = FieldEvaluator::new(self.context, ledger, &mut self.unchecked_fields);
        self.slot_matcher.confirm_reservations(&mut evaluator);
    }

    /// Matches each remaining event to its likeliest source, or records it as invented.
    pub fn match_deferred_events(&mut self, ledger: &mut ComparisonLedger<'_>) {
        let mut evaluator = FieldEvaluator::new(self.context, ledger, &mut self.unchecked_fields);
        self.slot_matcher.match_deferred_events(&mut evaluator);
    }

    /// Records whether the comparison's source has its event. If a whole kind of event is missing
    /// while others were logged, this also suggests a mapping that says the kind is dropped on
    /// purpose.
    pub fn require_event(
        &self,
        is_present: bool,
        comparison: RuleComparison<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let outcome = record_presence(self.context, is_present, comparison, ledger);
        if let Some(source) = comparison.source()
            && matches!(outcome, ComparisonOutcome::Failed(_))
        {
            ledger.suggest_mapping(&comparison, || {
                if self.has_logged_only_other_kinds(source) {
                    mapping_suggestion::for_dropped_source(source)
                } else {
                    None
                }
            });
        }
    }

    /// Returns whether some sources were logged, and none of them has this one's stage name (the
    /// name of its telemetry record, or words such as `hook before`).
    fn has_logged_only_other_kinds(&self, source: &EventSource<'_>) -> bool {
        let slots = self.slots().iter();
        let mut logged_slots = slots.filter(|slot| slot.is_logged()).peekable();
        logged_slots.peek().is_some()
            && logged_slots.all(|slot| slot.source.stage_name() != source.stage_name())
    }
}

/// Scores events by checking their fields against a source, and records matches in the ledger.
struct FieldEvaluator<'a, 'ledger> {
    context: &'a JudgeContext<'a>,
    ledger: &'a mut ComparisonLedger<'ledger>,
    /// Collects the paths of the fields of matched events that there was nothing to check against.
    unchecked_fields: &'a mut BTreeSet<String>,
}

impl MatchEvaluator<EventSource<'_>> for FieldEvaluator<'_, '_> {
    fn score(&self, slot: &SourceSlot<'_>, event: &LoggedEvent<'_>) -> MismatchScore {
        let source = &slot.source;
        // If every hook call was recorded, a step without one is unlikely to have an event. It is
        // ranked with the optional steps.
        let was_hook_never_called = self.context.has_all_hook_calls()
            && source.kind.is_hook()
            && source.hook_call.is_none();
        let mut score = MismatchScore {
            wrong_fields: 0,
            explained_fields: 0,
            is_optional: !slot.is_required || was_hook_never_called,
        };

        let results = check_event_fields(EventWithSource {
            context: self.context,
            source,
            event,
        });
        for field in results.fields.iter().filter(|field| !field.passed) {
            // A wrong value that was copied from another part of this source, such as a shortened
            // form of its command, still shows that the event is about this source. No gap looks at
            // the line number, so 0 stands in for it.
            let is_explained = field.copy_of.is_some()
                || self.ledger.would_excuse(&field.to_comparison(source, 0));
            if is_explained {
                score.explained_fields += 1;
            } else {
                score.wrong_fields += 1;
            }
        }
        score
    }

    fn has_accepted_action(&self, source: &EventSource<'_>, event: &LoggedEvent<'_>) -> bool {
        actions::accepted_actions(source).contains(&event.action())
    }

    fn is_plausible_time(&self, source: &EventSource<'_>, time: Timestamp) -> bool {
        if source.window.is_none_or(|window| window.contains(time)) {
            return true;
        }
        // Beacon may have logged the time at which the record reached it.
        source
            .sent_record
            .and_then(|record| arrival_window(self.context, record.time?))
            .is_some_and(|window| window.contains(time))
    }

    /// Records whether the source was logged too often, and whether each field is right. A source
    /// may have one event for each time that it was sent, or none if it must not be logged. The
    /// fields of an internal record of the agent's that must not be logged are not checked.
    fn record_match(&mut self, slot: &SourceSlot<'_>, line: usize, event: &LoggedEvent<'_>) {
        let source = &slot.source;
        self.ledger.timeline.add_logged(source, line, event);

        let allowed_count = if must_not_be_logged(self.context, source) {
            0
        } else {
            source.sent_record.map_or(1, |record| record.times_sent)
        };
        let allowed_times = pluralize(allowed_count, "time");
        let logged_times = pluralize(slot.logged_lines.len(), "time");
        let mut comparison = RuleComparison {
            place: Some(RunFileLine { file: LOG, line }),
            logged: Some(&logged_times),
            ..RuleComparison::for_source(JudgeRule::Once, *source)
        };
        // The allowed count is shown as what was sent if that is known, or else as what was done.
        if source.is_sent() {
            comparison.sent = Some(&allowed_times);
        } else {
            comparison.did = Some(&allowed_times);
        }
        let is_within_count = slot.logged_lines.len() <= allowed_count;
        let outcome = self.ledger.record(is_within_count, comparison);
        self.ledger
            .add_repair(&outcome, || LogRepair::RemoveLine { line });

        let is_agent_internal = source
            .sent_record
            .is_some_and(|record| record.interpreted.is_agent_internal);
        if allowed_count == 0 && is_agent_internal {
            self.ledger.suggest_mapping(&comparison, || {
                mapping_suggestion::for_agent_internal_record(source, event.action())
            });
            return;
        }

        let pair = EventWithSource {
            context: self.context,
            source,
            event,
        };
        let results = check_event_fields(pair);
        self.record_fields(pair, line, &results.fields);
        self.unchecked_fields.extend(results.unchecked_fields);
    }

    fn record_invented(&mut self, line: usize, event: &LoggedEvent<'_>) {
        record_invented_event(self.context, line, event, self.ledger);
    }
}

impl<'a, 'ledger> FieldEvaluator<'a, 'ledger> {
    fn new(
        context: &'a JudgeContext<'a>,
        ledger: &'a mut ComparisonLedger<'ledger>,
        unchecked_fields: &'a mut BTreeSet<String>,
    ) -> Self {
        Self {
            context,
            ledger,
            unchecked_fields,
        }
    }

    /// Records a comparison for each field of a matched event, with a repair for each wrong field
    /// that a gap excuses and a suggested mapping for each other wrong field.
    fn record_fields(
        &mut self,
        pair: EventWithSource<'_, '_>,
        line: usize,
        fields: &[CheckedField],
    ) {
        let mut wrong_fields: Vec<(&CheckedField, ComparisonOutcome)> = Vec::new();
        for field in fields {
            let comparison = field.to_comparison(pair.source, line);
            // The same fault in two fields that hold the same value is reported only once.
            let same_fault = wrong_fields
                .iter()
                .find(|(earlier, _)| is_mirror_of(field, earlier));
            let outcome = match same_fault {
                Some((_, earlier_outcome)) if !field.passed => earlier_outcome.clone(),
                _ => self.ledger.record(field.passed, comparison),
            };

            self.ledger.add_repair(&outcome, || LogRepair::SetField {
                line,
                path: field.path.to_string(),
                value: field.expected.example(),
            });
            // An event without a path is not checked for `file.operation`. A repair that restores
            // the path must therefore restore the operation too.
            if field.path == "file.path" && field.logged.is_none() {
                self.ledger.add_repair(&outcome, || {
                    let mut expected_event = build_expected_event(pair.context, pair.source);
                    LogRepair::SetField {
                        line,
                        path: "file.operation".to_owned(),
                        value: expected_event["file"]["operation"].take(),
                    }
                });
            }

            if matches!(outcome, ComparisonOutcome::Failed(_)) {
                self.ledger
                    .suggest_mapping(&comparison, || mapping_suggestion::for_field(pair, field));
            }
            if !field.passed {
                wrong_fields.push((field, outcome));
            }
        }
    }
}

/// Returns whether `field` repeats `original` under `tool`, and was logged with the same value.
/// Beacon logs a command and a path twice, as in `command.command` and `tool.command`.
fn is_mirror_of(field: &CheckedField, original: &CheckedField) -> bool {
    let original_path = match field.path.as_ref() {
        "tool.command" => "command.command",
        "tool.path" => "file.path",
        _ => return false,
    };
    original.path == original_path && original.logged == field.logged
}

/// Records a failure for an event that has no source, with a repair that removes it if a gap
/// excuses it. It may also suggest a mapping that declares the event's action.
pub fn record_invented_event(
    context: &JudgeContext<'_>,
    line: usize,
    event: &LoggedEvent<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let bypassed_collector = event.channel() == LoggedEventChannel::Direct;
    // The hop says between which two kinds of evidence the fault arose. Without a recording of the
    // hook calls, it may have arisen before the hook as well as in it.
    let hop = if bypassed_collector && !context.has_all_hook_calls() {
        EvidenceHop::DidToLogged
    } else {
        EvidenceHop::SentToLogged
    };
    let description = format!("{} {}", event.action(), event.key_field());
    let subject = format!("{} under the harness {}", event.action(), event.harness());
    let comparison = RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        logged: Some(description.trim_end()),
        ..RuleComparison::new(JudgeRule::Invented, hop, ComparisonSubject::Named(&subject))
    };
    let outcome = ledger.record(false, comparison);
    ledger.add_repair(&outcome, || LogRepair::RemoveLine { line });

    // An event that is not attributed to the agent may be a new one that Beacon writes by itself.
    if bypassed_collector && event.harness() != context.evidence.harness {
        ledger.suggest_mapping(&comparison, || {
            mapping_suggestion::for_added_action(event.action())
        });
    }
}
