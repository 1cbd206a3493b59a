//! Checks the tool calls that an agent reports to the collector more than once, as in a log record
//! and in a span. Such a call must count once: exactly one of its events says what kind of call it
//! was, and any one of them may be that event.

use std::collections::BTreeMap;

use super::actions;
use super::field_expectation::EventWithSource;
use super::matching::SourceSlot;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::ReportedEventKind;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// One event of the collector's about the end of a tool call.
struct LoggedCallReport {
    line: usize,
    /// The event's action and its record, such as `file.read from the traces`.
    description: String,
    /// Whether the action says which kind of call it was.
    is_specific: bool,
    /// Whether the action says that the call failed.
    is_failure: bool,
    /// Whether the event alone says all that matters: the kind of call, its target and any failure.
    is_complete: bool,
}

/// The collector's events about the end of each call, by the call's number.
#[derive(Default)]
pub struct LoggedCallReports(BTreeMap<usize, Vec<LoggedCallReport>>);

impl LoggedCallReports {
    /// Notes an event, if it is the first for a record about the end of a call.
    pub fn add(&mut self, pair: EventWithSource<'_, '_>, line: usize) {
        let EventWithSource { source, event, .. } = pair;
        let is_call_end = matches!(
            source.kind,
            ReportedEventKind::Result | ReportedEventKind::Repeat
        );
        let (true, Some(call), Some(record)) = (is_call_end, source.call, source.sent_record)
        else {
            return;
        };

        let meanings = actions::possible_meanings(pair.context.mappings, event.action());
        let specific_meaning = actions::specific_meaning(call.tool.kind);
        // An action of which nothing is known is taken for a new name of the right one.
        let is_specific = specific_meaning.is_some_and(|meaning| {
            meanings.contains(&meaning)
                || (meanings.is_empty() && source.kind == ReportedEventKind::Result)
        });
        let is_failure = actions::is_failure_action(pair);
        let has_target = match (&call.tool.command, &call.tool.mcp) {
            (Some(_), _) => event.is_populated("command.command"),
            (_, Some(_)) => event.is_populated("mcp.tool"),
            _ => !call.tool.is_file_operation() || event.is_populated("file.path"),
        };
        let has_failed =
            EventSource::from_call(ReportedEventKind::Result, call).is_failed_call_end();
        let shows_outcome = !has_failed || is_failure || actions::shows_failure_in_fields(pair);

        let signal: &str = record.envelope.signal.into();
        self.0
            .entry(call.number)
            .or_default()
            .push(LoggedCallReport {
                line,
                description: format!("{} from the {signal}", event.action()),
                is_specific,
                is_failure,
                is_complete: (is_specific || specific_meaning.is_none())
                    && has_target
                    && shows_outcome,
            });
    }

    /// Whether some event says all that matters about the call with this number.
    pub fn has_complete_report(&self, call_number: usize) -> bool {
        let mut reports = self.0.get(&call_number).into_iter().flatten();
        reports.any(|report| report.is_complete)
    }

    /// Records, for each call that was sent more than once, whether exactly one event says which
    /// kind of call it was.
    pub fn check(&self, slots: &[SourceSlot<'_>], ledger: &mut ComparisonLedger<'_>) {
        let mut sources_by_call: BTreeMap<usize, Vec<&EventSource<'_>>> = BTreeMap::new();
        for SourceSlot { source, .. } in slots {
            if let Some(call) = source.call
                && matches!(
                    source.kind,
                    ReportedEventKind::Result | ReportedEventKind::Repeat
                )
                && actions::specific_meaning(call.tool.kind).is_some()
            {
                sources_by_call.entry(call.number).or_default().push(source);
            }
        }

        for (call_number, sources) in sources_by_call {
            let result = sources
                .iter()
                .find(|source| source.kind == ReportedEventKind::Result);
            if let Some(result) = result
                && let Some(reports) = self.0.get(&call_number)
                && sources.len() > 1
            {
                check_call(result, reports, ledger);
            }
        }
    }
}

fn check_call(
    result: &EventSource<'_>,
    reports: &[LoggedCallReport],
    ledger: &mut ComparisonLedger<'_>,
) {
    let specific_reports: Vec<&LoggedCallReport> =
        reports.iter().filter(|report| report.is_specific).collect();
    let line = reports
        .iter()
        .map(|report| report.line)
        .max()
        .unwrap_or_default();
    let comparison = RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        did: result.call.map(|call| call.subject.as_str()),
        ..RuleComparison::for_source(JudgeRule::Once, *result)
    };

    let logged = describe_reports(specific_reports.iter().copied());
    let counted_once = RuleComparison {
        logged: Some(&logged),
        expected: Some("one event that counts the call"),
        also_logged_by: Some("collector"),
        ..comparison
    };
    ledger.record(specific_reports.len() <= 1, counted_once);

    let logged = describe_reports(reports.iter());
    let classified = RuleComparison {
        rule: JudgeRule::Action,
        logged: Some(&logged),
        expected: Some("an event that says which kind of call it was"),
        also_logged_by: Some("collector"),
        ..comparison
    };
    let is_classified =
        !specific_reports.is_empty() || reports.iter().any(|report| report.is_failure);
    ledger.record(is_classified, classified);
}

fn describe_reports<'r>(reports: impl Iterator<Item = &'r LoggedCallReport>) -> String {
    let mut descriptions: Vec<&str> = reports.map(|report| report.description.as_str()).collect();
    descriptions.sort_unstable();
    descriptions.join(", ")
}
