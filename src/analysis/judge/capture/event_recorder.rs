//! Records the checks of an event whose *source* (the thing that it reports) has been found.
//!
//! Results go to the *ledger*, which turns a failed comparison into a finding unless a *known gap*
//! (a documented fault) excuses it. An excused failure gets a *repair*, which is the edit to the
//! log that would undo the gap. A changed convention gets a suggested *mapping* that declares it.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::call_reports::LoggedCallReports;
use super::checked_field::CheckedField;
use super::expected_event::{build_events_of_other_files, build_expected_event};
use super::field_checks::check_event_fields;
use super::field_expectation::{EventWithSource, ExpectedValue};
use super::field_observations::EventFieldObserver;
use super::mapping_lookup::MappingLookup;
use super::matching::SourceSlot;
use super::presence::observe_presence;
use super::series_checks::{SeriesValue, collect_series_values};
use super::text_limits::check_text_limits;
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::observation::ConventionSubject;
use crate::analysis::judge::repair::LogRepair;
use crate::base::text::pluralize;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::{EvidenceHop, ModelUsage, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// What is kept of the matched events, for the checks that need the whole log.
#[derive(Default)]
pub struct MatchedEventNotes {
    /// The dotted paths of the logged fields that there was nothing to check against.
    pub unchecked_fields: BTreeSet<String>,
    pub series_values: Vec<SeriesValue>,
    pub call_reports: LoggedCallReports,
}

/// Checks matched events, and records the results.
pub struct EventRecorder<'a, 'ledger> {
    pub context: &'a JudgeContext<'a>,
    pub ledger: &'a mut ComparisonLedger<'ledger>,
    pub notes: &'a mut MatchedEventNotes,
}

impl<'a, 'ledger> EventRecorder<'a, 'ledger> {
    pub fn new(
        context: &'a JudgeContext<'a>,
        ledger: &'a mut ComparisonLedger<'ledger>,
        notes: &'a mut MatchedEventNotes,
    ) -> Self {
        Self {
            context,
            ledger,
            notes,
        }
    }

    /// Records the checks of the latest event of a slot, which collects one source's events. The
    /// source may have one event for each time that it was sent, and for each file of its call.
    pub fn record_event(&mut self, slot: &SourceSlot<'_>, line: usize, event: &LoggedEvent<'_>) {
        let source = &slot.source;
        self.ledger.add_logged(source, line, event);
        self.ledger
            .leaked_line_sources
            .add_source(self.context, line, source);

        let times_sent = source.sent_record.map_or(1, |record| record.times_sent);
        let other_file_count = match source.tool() {
            Some(tool) if source.kind == ReportedEventKind::Result => tool.other_files.len(),
            _ => 0,
        };
        let allowed_count = times_sent * (1 + other_file_count);
        let allowed_times = pluralize(allowed_count, "time");
        let logged_times = pluralize(slot.logged_lines.len(), "time");
        let comparison = RuleComparison {
            place: Some(RunFileLine { file: LOG, line }),
            sent: source.is_sent().then_some(&allowed_times),
            logged: Some(&logged_times),
            expected: Some(&allowed_times),
            ..RuleComparison::for_source(JudgeRule::Once, *source)
        };
        let is_within_count = slot.logged_lines.len() <= allowed_count;
        let outcome = self.ledger.record(is_within_count, comparison);
        self.ledger
            .add_repair(&outcome, || LogRepair::RemoveLine { line });

        let convention = MappingLookup::new(self.context, source).presence();
        if !convention.presence.allows(true) {
            let comparison = RuleComparison {
                basis: self.context.convention_basis(convention.mapping),
                expected: Some("no event"),
                ..comparison
            };
            let outcome = self.ledger.record(false, comparison);
            self.ledger
                .add_repair(&outcome, || LogRepair::RemoveLine { line });
            self.ledger
                .convention_repairs
                .push(LogRepair::RemoveLine { line });
            self.ledger.suggest_mapping(&comparison, || {
                observe_presence(self.context, source, true)
                    .suggest_mapping(&ConventionSubject::Logged)
            });
        }

        let pair = EventWithSource::new(self.context, source, event);
        if slot.logged_lines.len() == 1 {
            self.notes.call_reports.add(pair, line);
        }
        self.record_fields(pair, line, true);
    }

    /// Records a comparison for each field of an event. Unless `is_described`, the mappings say
    /// nothing about such an event, and only its facts are checked. Returns whether all are true.
    pub fn record_fields(
        &mut self,
        pair: EventWithSource<'_, '_>,
        line: usize,
        is_described: bool,
    ) -> bool {
        let mut results = check_event_fields(pair);
        self.notes.unchecked_fields.extend(results.unchecked_fields);
        if !is_described {
            for field in results
                .fields
                .extract_if(.., |field| !field.passed && !field.is_false())
            {
                self.notes.unchecked_fields.insert(field.path.into_owned());
            }
        }
        for (path, value) in results.shipped_values {
            let path = path.to_owned();
            self.ledger
                .convention_repairs
                .push(LogRepair::SetField { line, path, value });
        }

        let observer = LazyCell::new(|| EventFieldObserver::new(pair, line));
        let mut wrong_fields: Vec<(&CheckedField<'_>, ComparisonOutcome)> = Vec::new();
        for field in &results.fields {
            let comparison = field.to_comparison(pair.source, pair.event, line);
            // The same fault in two fields that hold the same value is reported only once.
            let same_fault = wrong_fields
                .iter()
                .find(|(earlier, _)| is_mirror_of(field, earlier));
            let outcome = match same_fault {
                Some((_, earlier_outcome)) if !field.passed => earlier_outcome.clone(),
                _ => self.ledger.record(field.passed, comparison),
            };
            if field.passed {
                continue;
            }

            self.add_repairs(pair, line, field, &outcome);
            if matches!(outcome, ComparisonOutcome::Excused(_)) && field.logged.is_none() {
                self.note_unlogged_count(field);
            }
            if !field.is_false() && matches!(outcome, ComparisonOutcome::Failed(_)) {
                let subject = ConventionSubject::Field(field.path.to_string());
                self.ledger.suggest_mapping(&comparison, || {
                    observer.observe(&field.path).suggest_mapping(&subject)
                });
            }
            wrong_fields.push((field, outcome));
        }

        if is_described {
            self.observe_fields(&results.fields, &wrong_fields, &observer);
            check_text_limits(pair, line, self.ledger);
            collect_series_values(pair, line, &mut self.notes.series_values);
        }
        let is_unexcused_and_false = |(field, outcome): &(&CheckedField<'_>, ComparisonOutcome)| {
            field.is_false() && matches!(outcome, ComparisonOutcome::Failed(_))
        };
        !wrong_fields.iter().any(is_unexcused_and_false)
    }

    /// If a missing field is a count of tokens, notes that Beacon's reports cannot have it either.
    fn note_unlogged_count(&mut self, field: &CheckedField<'_>) {
        let ExpectedValue::Amount(amount) = field.expected else {
            return;
        };
        let missing =
            ModelUsage::from_fn(|measure| (measure.log_field() == field.path).then_some(amount));
        self.ledger.unlogged_usage = [self.ledger.unlogged_usage, missing].into_iter().sum();
    }

    /// Adds the edits that would put a wrong field right, if a gap excuses it.
    fn add_repairs(
        &mut self,
        pair: EventWithSource<'_, '_>,
        line: usize,
        field: &CheckedField<'_>,
        outcome: &ComparisonOutcome,
    ) {
        self.ledger.add_repair(outcome, || LogRepair::SetField {
            line,
            path: field.path.to_string(),
            value: field.expected.example(),
        });
        // An event without a path is not checked for `file.operation`. A repair that restores the
        // path must therefore restore the operation too.
        if field.path == "file.path" && field.logged.is_none() {
            self.ledger.add_repair(outcome, || {
                let mut expected_event = build_expected_event(pair.context, pair.source);
                LogRepair::SetField {
                    line,
                    path: "file.operation".to_owned(),
                    value: expected_event["file"]["operation"].take(),
                }
            });
            for event in build_events_of_other_files(pair.context, pair.source) {
                self.ledger
                    .add_repair(outcome, || LogRepair::AddEvent(event));
            }
        }
    }

    /// Tells `accept` which fields need a mapping, and what the fields that it watches hold. A field
    /// that is false, or that a gap excuses, shows nothing about Beacon's conventions.
    fn observe_fields<'o, 'line: 'o>(
        &mut self,
        fields: &[CheckedField<'_>],
        wrong_fields: &[(&CheckedField<'_>, ComparisonOutcome)],
        observer: &LazyCell<
            EventFieldObserver<'o, 'line>,
            impl FnOnce() -> EventFieldObserver<'o, 'line>,
        >,
    ) {
        let Some(watched) = self.ledger.observations.watched() else {
            return;
        };
        let mut paths = BTreeSet::new();
        for subject in watched {
            if let ConventionSubject::Field(path) = subject {
                paths.insert(path.clone());
            }
        }
        let mut unsettled_paths = BTreeSet::new();
        for field in fields
            .iter()
            .filter(|field| !field.passed || field.is_only_tolerated)
        {
            unsettled_paths.insert(field.path.as_ref());
            paths.insert(field.path.to_string());
        }
        for (field, outcome) in wrong_fields {
            if field.is_false() || matches!(outcome, ComparisonOutcome::Excused(_)) {
                paths.remove(field.path.as_ref());
            }
        }

        for path in paths {
            let needs_mapping = unsettled_paths.contains(path.as_str());
            let subject = ConventionSubject::Field(path.clone());
            self.ledger
                .observations
                .add(&subject, needs_mapping, || observer.observe(&path));
        }
    }

    /// Records a failure for an event that has no source, with a repair that removes it if a gap
    /// excuses it.
    pub fn record_invented_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let bypassed_collector = event.channel() == LoggedEventChannel::Direct;
        // The hop says between which two kinds of evidence the fault arose. Without a recording of
        // the hook calls, it may have arisen before the hook as well as in it.
        let hop = if bypassed_collector && !self.context.has_all_hook_calls() {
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
        let outcome = self.ledger.record(false, comparison);
        self.ledger
            .add_repair(&outcome, || LogRepair::RemoveLine { line });
    }
}

/// Returns whether `field` repeats `original` under `tool`, and was logged with the same value.
/// Beacon logs a command and a path twice, as in `command.command` and `tool.command`.
fn is_mirror_of(field: &CheckedField<'_>, original: &CheckedField<'_>) -> bool {
    let original_path = match field.path.as_ref() {
        "tool.command" => "command.command",
        "tool.path" => "file.path",
        _ => return false,
    };
    original.path == original_path && original.logged == field.logged
}
