//! Checks that Beacon's collector logged each telemetry record that the agent sent: once, in order
//! and unchanged. It must also have logged nothing else.
//!
//! The collector is Beacon's server that turns OTLP telemetry into events. Each record is wrapped
//! in a *source*, which holds all that is known about it, and has a *slot*, which collects the log
//! lines that report it. Results go to the ledger, which turns failed comparisons into findings.

use std::collections::{BTreeMap, HashMap};

use super::did_to_logged::PromptAndCallLines;
use super::mapping_lookup::MappingLookup;
use super::matching::SourceSlot;
use super::presence::{self, OtherReport};
use super::source_matcher::EventSourceMatcher;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::log_counts::increment_count;
use crate::format::record::did::RunFileLine;
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::sent::EVENT_NAME_ATTRIBUTE;
use crate::format::record::{ReportedEventKind, UsageMeasure};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::RAW_ATTRIBUTES;
use crate::store::{LOG, OTLP};

/// The two kinds of record in which an agent can send its token counts.
const TOKEN_CHANNELS: [ReportedEventKind; 2] =
    [ReportedEventKind::Request, ReportedEventKind::Tokens];

/// Checks the events that the collector wrote against the records that the agent sent.
pub struct CollectorEventChecker<'a> {
    context: &'a JudgeContext<'a>,
    /// The matcher, whose slots have the same indexes as the sent records.
    pub matcher: EventSourceMatcher<'a>,
}

impl<'a> CollectorEventChecker<'a> {
    /// Creates a checker. `sent_sources` must have a source for each sent record, in order.
    pub fn new(context: &'a JudgeContext<'a>, sent_sources: &[EventSource<'a>]) -> Self {
        let slots = sent_sources
            .iter()
            .map(|source| SourceSlot::new(*source, must_be_logged(context, source)))
            .collect();
        Self {
            context,
            matcher: EventSourceMatcher::new(context, slots, record_labels),
        }
    }

    /// Matches one of the collector's events to its record. Some attributes identify a log record,
    /// such as Claude Code's session id, sequence number and timestamp. An event without those is
    /// matched by how well its fields fit.
    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let log_attributes = if event.text("raw.otel_signal") == "logs" {
            event.get_path(RAW_ATTRIBUTES)
        } else {
            None
        };

        let record_index = log_attributes.and_then(|attributes| self.find_record(attributes));
        if let Some(record_index) = record_index {
            self.matcher.assign(record_index, line, event, ledger);
        } else if self.matcher.slots().is_empty() {
            self.matcher.record_invented(line, event, ledger);
        } else {
            let label = event_label(event, log_attributes);
            self.matcher.match_or_defer(&[label], line, event, ledger);
        }
    }

    /// Returns the index of the sent record that these logged attributes identify, if there is one.
    fn find_record(&self, attributes: &BorrowedJson<'_>) -> Option<usize> {
        let attribute_text = |name: &str| Some(attributes.member(name)?.to_text().into_owned());
        self.context.sent.find_by_key(attribute_text).flatten()
    }

    /// Checks that each required record has an event. `is_logged_by_hook` says whether one of
    /// Beacon's hooks has logged the same prompt or call as a source.
    pub fn check_presence(
        &self,
        is_logged_by_hook: impl Fn(&EventSource<'_>) -> bool,
        synced_lines: &PromptAndCallLines,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let slots = self.matcher.slots();
        // Beacon may drop the collector's copy of what a hook has logged. If it drops them all, and
        // logs everything else, it simply counts each thing once.
        let mut required_slots = slots.iter().filter(|slot| slot.is_required);
        let beacon_deduplicates = required_slots.all(|slot| {
            let has_hook_copy = is_logged_by_hook(&slot.source);
            has_hook_copy != slot.is_logged() || (has_hook_copy && slot.source.is_failed_call_end())
        });
        let token_channel = self.find_only_token_channel();

        let find_other_report = |source: &EventSource<'_>| {
            let call_reports = &self.matcher.notes.call_reports;
            let has_repeat = source.kind == ReportedEventKind::Result
                && source
                    .call
                    .is_some_and(|call| call_reports.has_complete_report(call.number));
            let is_counted_elsewhere = TOKEN_CHANNELS.contains(&source.kind)
                && token_channel.is_some_and(|kind| kind != source.kind);
            if has_repeat || (beacon_deduplicates && is_logged_by_hook(source)) {
                OtherReport::ReplacesIt
            } else if is_logged_by_hook(source)
                || is_counted_elsewhere
                || synced_lines.line_of(source).is_some()
            {
                OtherReport::Logged
            } else {
                OtherReport::Missing
            }
        };
        ledger.has_lost_last_exports = self.has_lost_last_exports();
        presence::check_presence(
            self.context,
            slots,
            find_other_report,
            presence_comparison,
            ledger,
        );
    }

    /// If the agent sends its tokens in both of the [`TOKEN_CHANNELS`], and Beacon logs only one of
    /// those, returns that one.
    fn find_only_token_channel(&self) -> Option<ReportedEventKind> {
        let profile = self.context.telemetry_profile();
        let is_sent_twice = profile.usage_in_requests.contains(&UsageMeasure::Input)
            && profile.usage_in_metrics.contains(&UsageMeasure::Input);
        let slots = self.matcher.slots();
        let mut logged_channels = TOKEN_CHANNELS.into_iter().filter(|kind| {
            slots
                .iter()
                .any(|slot| slot.source.kind == *kind && slot.is_logged())
        });
        let first_channel = logged_channels.next()?;
        (is_sent_twice && logged_channels.next().is_none()).then_some(first_channel)
    }

    /// Whether each lost record is in a later export than every logged record of its signal, as
    /// when the collector stopped. Logs, metrics and traces are flushed apart.
    fn has_lost_last_exports(&self) -> bool {
        // Each export is one line of `otlp.jsonl`. The latest ones are visited first.
        let mut last_logged_exports = Vec::new();
        let mut lost_records = Vec::new();
        for slot in self.matcher.slots().iter().rev() {
            let Some(record) = slot.source.sent_record else {
                continue;
            };
            let signal = record.envelope.signal;
            if !slot.is_logged() {
                lost_records.extend(slot.is_required.then_some(record));
            } else if !last_logged_exports
                .iter()
                .any(|(other, _)| *other == signal)
            {
                last_logged_exports.push((signal, record.line));
            }
        }
        last_logged_exports.iter().all(|&(signal, line)| {
            lost_records
                .iter()
                .all(|lost| lost.envelope.signal != signal || lost.line > line)
        })
    }

    /// Checks that the records of each OTLP export (one request to the collector) were logged in
    /// the order in which they were sent. Exports may overtake one another, so the order between
    /// them is not checked.
    pub fn check_order(&self, ledger: &mut ComparisonLedger<'_>) {
        // Each export is one line of `otlp.jsonl`, so the key is that line's number. The value is
        // the log line and the source of the export's previous logged record.
        let mut previous_by_export: HashMap<usize, (usize, &EventSource<'_>)> = HashMap::new();
        for slot in self.matcher.slots() {
            let source = &slot.source;
            let Some(record) = source.sent_record else {
                continue;
            };
            let Some(&line) = slot.logged_lines.first() else {
                continue;
            };
            let Some((previous_line, previous_source)) =
                previous_by_export.insert(record.line, (line, source))
            else {
                continue;
            };

            let sent = format!("after {}", previous_source.stage_name());
            let logged = format!("before {}", previous_source.stage_name());
            let comparison = RuleComparison {
                place: Some(RunFileLine { file: LOG, line }),
                sent: Some(&sent),
                logged: Some(&logged),
                ..RuleComparison::for_source(JudgeRule::Order, *source)
            };
            ledger.record(previous_line < line, comparison);
        }
    }

    /// Counts the sent records by the action that each should be logged with. Metrics and plain
    /// activity that need no event are left out.
    pub fn sent_histogram(&self) -> BTreeMap<String, u64> {
        let mut histogram = BTreeMap::new();
        for slot in self.matcher.slots() {
            let is_minor_kind = matches!(
                slot.source.kind,
                ReportedEventKind::Metric | ReportedEventKind::Activity
            );
            if slot.is_required || !is_minor_kind {
                let lookup = MappingLookup::new(self.context, &slot.source);
                increment_count(&mut histogram, lookup.usual_action());
            }
        }
        histogram
    }
}

/// Returns whether a record needs an event. A running total that has not changed needs none.
fn must_be_logged(context: &JudgeContext<'_>, source: &EventSource<'_>) -> bool {
    source
        .sent_record
        .is_some_and(|record| !record.adds_nothing())
        && presence::needs_event(context, source)
}

/// Returns the comparison for whether a record was logged.
fn presence_comparison<'a>(source: &EventSource<'a>) -> RuleComparison<'a> {
    RuleComparison {
        place: source.sent_record.map(|record| RunFileLine {
            file: OTLP,
            line: record.line,
        }),
        did: source.call.map(|call| call.subject.as_str()),
        sent: source.key_field(),
        ..RuleComparison::for_source(JudgeRule::Present, *source)
    }
}

/// Returns the names under which an event can find the source's record.
fn record_labels<'a>(source: &EventSource<'a>) -> Vec<&'a str> {
    let Some(record) = source.sent_record else {
        return Vec::new();
    };
    match record.event_name() {
        Some(event_name) => vec![event_name, &record.message],
        None => vec![&record.message],
    }
}

/// Returns the name of the metric, span or log record that an event says it reports. The event's
/// `message` is the last resort.
fn event_label<'a>(
    event: &'a LoggedEvent<'_>,
    log_attributes: Option<&'a BorrowedJson<'_>>,
) -> &'a str {
    let event_name = log_attributes
        .and_then(|attributes| attributes.member(EVENT_NAME_ATTRIBUTE)?.as_str())
        .unwrap_or_default();
    let names = [
        event.text("raw.metric_name"),
        event.text("raw.span_name"),
        event_name,
        event.text("message"),
    ];
    names
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or_default()
}
