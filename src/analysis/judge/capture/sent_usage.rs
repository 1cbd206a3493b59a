//! Checks that the tokens and cost in the agent's telemetry add up to the agent's own count.
//!
//! Telemetry reports usage in two ways: in a record for each request to the model, and in metrics.
//! The agent's own output reports it for each *turn* (one response of the model), and as a total.
//! Results go to the ledger, which turns failed comparisons into findings.

use std::collections::{BTreeSet, HashSet};

use strum::IntoEnumIterator;

use super::expected_event::build_expected_event;
use super::recorded_values::with_rebuilt_value;
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::otlp::OtlpSignal;
use crate::format::record::usage::{format_amount, is_same_amount};
use crate::format::record::{EvidenceHop, ModelUsage, ReportedEventKind, UsageMeasure};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::BeaconBehaviour;

/// The kinds of log record that say what one request to the model used.
const REQUEST_KINDS: [ReportedEventKind; 2] =
    [ReportedEventKind::Request, ReportedEventKind::Prompt];

/// The kinds of metric data point that count usage.
const METRIC_KINDS: [ReportedEventKind; 2] = [ReportedEventKind::Tokens, ReportedEventKind::Cost];

/// The records in which an agent has sent the totals of its usage.
#[derive(Clone, Copy, PartialEq, Eq)]
enum UsageSignal {
    Metrics,
    Spans,
    /// Spans, of which the agent left one with tokens unended.
    IncompleteSpans,
}

impl UsageSignal {
    /// Returns what a finding calls these records.
    fn description(self) -> &'static str {
        match self {
            Self::Metrics => "its metrics",
            Self::Spans => "its spans",
            Self::IncompleteSpans => "its spans, of which one never ended",
        }
    }
}

/// The range in which a sum of sent amounts must lie. A bound is `None` if it is not known.
struct UsageBounds {
    min: Option<f64>,
    max: Option<f64>,
}

/// Checks each usage measure of one session, such as input tokens or cost, in its request records
/// and in its metrics.
///
/// The metrics must add up to the agent's own total. A response that broke off can count towards
/// that total without having a request record. So the requests may add up to less than the total,
/// but not to less than the turns. Only the main session has a total.
pub fn check_session_usage(
    context: &JudgeContext<'_>,
    sent_sources: &[EventSource<'_>],
    session: &str,
    ledger: &mut ComparisonLedger<'_>,
) {
    let request_usage = sum_sent_usage(sent_sources, session, &REQUEST_KINDS);
    let sent_totals = sum_sent_totals(context, sent_sources, session);
    if context.did.main_session.as_deref() == Some(session) {
        check_signal_choice(context, &sent_totals, ledger);
    }
    let turns = context.did.turns.iter();
    let turn_usage: ModelUsage = turns
        .filter(|turn| turn.session == session)
        .map(|turn| turn.usage)
        .sum();
    let all_turns = context.did.turns.iter();
    let child_usage: ModelUsage = all_turns
        .filter(|turn| turn.session != session)
        .map(|turn| turn.usage)
        .sum();
    let total_usage = context.did.session_usage(session);
    // If the turns account for all of the input tokens, no response broke off.
    let turns_are_complete = total_usage
        .is_some_and(|total| total.get(UsageMeasure::Input) == turn_usage.get(UsageMeasure::Input));

    let profile = context.telemetry_profile();
    for measure in UsageMeasure::iter() {
        let total = total_usage.and_then(|total| total.get(measure));
        let in_turns = turn_usage.get(measure);
        if profile.usage_in_requests.contains(&measure) {
            let bounds = UsageBounds {
                min: if turns_are_complete { total } else { in_turns },
                max: total,
            };
            check_sum(
                context,
                measure,
                "its requests",
                request_usage,
                bounds,
                ledger,
            );
        }
        if !profile.usage_in_metrics.contains(&measure) {
            continue;
        }
        for &(signal, sent_total) in &sent_totals {
            let mut bounds = UsageBounds {
                min: total.or(in_turns),
                max: total,
            };
            // Data points that name no session all count for the main one.
            if signal == UsageSignal::Metrics && !profile.metrics_have_sessions {
                if context.did.main_session.as_deref() != Some(session) {
                    continue;
                }
                let in_children = child_usage.get(measure).unwrap_or_default();
                bounds.max = total.map(|total| total + in_children);
            }
            let summed_records = signal.description();
            let outcome = check_sum(context, measure, summed_records, sent_total, bounds, ledger);
            if signal == UsageSignal::IncompleteSpans
                && let Some(outcome @ ComparisonOutcome::Excused(_)) = outcome
            {
                let unsent = total_usage.unwrap_or(turn_usage).without(sent_total);
                note_unsent_usage(context, session, unsent, &outcome, ledger);
            }
        }
    }
}

/// Notes the tokens that a known gap kept from Beacon, so that neither its report of them nor an
/// expectation of their event fails.
fn note_unsent_usage(
    context: &JudgeContext<'_>,
    session: &str,
    unsent: ModelUsage,
    outcome: &ComparisonOutcome,
    ledger: &mut ComparisonLedger<'_>,
) {
    let earlier = ledger.lost_turn_usage.insert(session.to_owned(), unsent);
    if earlier.is_none() {
        let source = EventSource::from_kind(ReportedEventKind::Tokens);
        ledger.add_repair(outcome, || {
            LogRepair::AddEvent(build_expected_event(context, &source))
        });
    }
}

/// Whether the agent exited before it had ended a span with its tokens. The child of that span then
/// names a parent that was never sent.
fn has_unended_usage_span(context: &JudgeContext<'_>) -> bool {
    let Some(child_name) = context.telemetry_profile().usage_span_child else {
        return false;
    };
    // Without the tap, only the spans that Beacon has logged are known.
    if !context.is_tapped() {
        return false;
    }
    let mut span_ids = HashSet::new();
    let mut parent_ids = Vec::new();
    for entry in &context.sent.entries {
        if entry.envelope.signal == OtlpSignal::Traces
            && let Some(trace) = &entry.envelope.trace
        {
            span_ids.insert(&trace.span_id);
            if entry.message == child_name {
                parent_ids.push(&trace.parent_span_id);
            }
        }
    }
    parent_ids.iter().any(|id| !span_ids.contains(id))
}

/// Returns the session's total by its metrics and by its spans. The agent's settings may turn on
/// either or both. With neither, the metrics add up to nothing.
fn sum_sent_totals(
    context: &JudgeContext<'_>,
    sent_sources: &[EventSource<'_>],
    session: &str,
) -> Vec<(UsageSignal, ModelUsage)> {
    let is_span = |source: &EventSource<'_>| {
        let record = source.sent_record;
        record.is_some_and(|record| record.envelope.signal == OtlpSignal::Traces)
    };
    let (spans, points): (Vec<_>, Vec<_>) = sent_sources
        .iter()
        .filter(|source| source.session == Some(session) && METRIC_KINDS.contains(&source.kind))
        .copied()
        .partition(is_span);

    let span_signal = if has_unended_usage_span(context) {
        Some(UsageSignal::IncompleteSpans)
    } else {
        (!spans.is_empty()).then_some(UsageSignal::Spans)
    };
    let mut totals = Vec::new();
    if !points.is_empty() || span_signal.is_none() {
        let usage = sum_sent_usage(&points, session, &METRIC_KINDS);
        totals.push((UsageSignal::Metrics, usage));
    }
    if let Some(signal) = span_signal {
        // The input count of such a span includes the cache, and that of the "did" record does not.
        let usage = sum_sent_usage(&spans, session, &METRIC_KINDS);
        totals.push((signal, usage.with_uncached_input()));
    }
    totals
}

/// Compares the signals by which the agent sent its tokens with the mappings, if it has a choice
/// and Beacon's settings alone made that choice.
fn check_signal_choice(
    context: &JudgeContext<'_>,
    sent_totals: &[(UsageSignal, ModelUsage)],
    ledger: &mut ComparisonLedger<'_>,
) {
    let scenario = &context.scenario;
    let has_own_settings = scenario.setup.is_some()
        || !scenario.env.is_empty()
        || context
            .install_settings()
            .is_some_and(|install| !install.args.is_empty() || !install.settings.is_empty());
    let has_choice = context.telemetry_profile().usage_span_child.is_some();
    if !has_choice || has_own_settings || context.is_replay() || !context.is_testing_beacon() {
        return;
    }

    let mut words = BTreeSet::new();
    for (signal, usage) in sent_totals {
        match signal {
            UsageSignal::Metrics if usage.total_tokens() == 0 => return,
            UsageSignal::Metrics => words.insert("metrics".to_owned()),
            UsageSignal::Spans | UsageSignal::IncompleteSpans => words.insert("spans".to_owned()),
        };
    }
    let subject = "how the agent was set to send its tokens";
    let comparison = RuleComparison::for_named(JudgeRule::Usage, EvidenceHop::DidToLogged, subject);
    ledger.check_behaviour(BeaconBehaviour::TokenSignal, &words, comparison);
}

fn sum_sent_usage(
    sent_sources: &[EventSource<'_>],
    session: &str,
    kinds: &[ReportedEventKind],
) -> ModelUsage {
    sent_sources
        .iter()
        .filter(|source| source.session == Some(session) && kinds.contains(&source.kind))
        .filter_map(|source| Some(source.sent_record?.usage()))
        .sum()
}

/// Records whether one measure of the sent usage is within its bounds, unless neither is known.
/// `summed_records` names the records that were added up, for the finding.
fn check_sum(
    context: &JudgeContext<'_>,
    measure: UsageMeasure,
    summed_records: &str,
    sent_usage: ModelUsage,
    bounds: UsageBounds,
    ledger: &mut ComparisonLedger<'_>,
) -> Option<ComparisonOutcome> {
    let counted = bounds.max.or(bounds.min)?;
    let sum = sent_usage.get(measure).unwrap_or(0.0);
    let passed = bounds.min.is_none_or(|min| is_at_most(min, sum))
        && bounds.max.is_none_or(|max| is_at_most(sum, max));

    let name = format!("the session's {measure}, by {summed_records}");
    let subject = ComparisonSubject::Named(&name);
    let did = format_amount(counted);
    let expected = match (bounds.min.map(format_amount), bounds.max.map(format_amount)) {
        (Some(min), Some(max)) if min != max => Some(format!("from {min} to {max}")),
        (Some(min), None) => Some(format!("at least {min}")),
        (None, Some(max)) => Some(format!("at most {max}")),
        _ => None,
    };
    let sent = format_amount(sum);
    let comparison = RuleComparison {
        field: measure.log_field(),
        did: Some(&did),
        sent: Some(&sent),
        expected: expected.as_deref(),
        ..RuleComparison::new(JudgeRule::Sent, EvidenceHop::DidToSent, subject)
    };
    Some(ledger.record(passed, with_rebuilt_value(context, passed, comparison)))
}

/// Returns whether `amount` is at most `limit`, allowing for rounding errors.
fn is_at_most(amount: f64, limit: f64) -> bool {
    amount < limit || is_same_amount(amount, limit)
}
