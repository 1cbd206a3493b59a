//! Checks that Beacon's `token-usage` command reports the tokens and cost that the agent counted.

use serde_json::Value;
use strum::IntoEnumIterator;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::capture::{COUNT_WITH_CACHE, SyncSteps};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::analysis::judge::wording::rule_check_name;
use crate::format::record::commands::{BeaconCommandKind, BeaconCommandRun, CommandPhase};
use crate::format::record::json::array_items;
use crate::format::record::usage::{format_amount, is_same_amount};
use crate::format::record::{DidRecord, ModelUsage, UsageMeasure};
use crate::format::scenario::JudgeRule;

/// The flags with which `token-usage` reports only a part of the log.
const FILTER_FLAGS: [&str; 7] = [
    "--since",
    "--until",
    "--session",
    "--model",
    "--harness",
    "--repository",
    "--run-id",
];

/// The lists in the report that break the totals down. The rows of each must add up to the totals.
const BREAKDOWN_KEYS: [&str; 2] = ["by_model", "by_harness"];

/// Checks each `token-usage` command that reports on the whole session.
pub fn check(
    context: &JudgeContext<'_>,
    commands: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    for command in commands {
        if !is_complete_usage_report(command.run) {
            continue;
        }
        let Some(report) = command.require_json_report(ledger) else {
            continue;
        };
        let Some(agent_usage) = total_agent_usage(context.did) else {
            let label = command.run.label();
            let summary = format!(
                "the agent's token usage is not known, so the totals of {label} were not \
                    checked"
            );
            findings.warn(rule_check_name(JudgeRule::Report), summary);
            continue;
        };

        // A known gap (a confirmed fault) may have kept some turns or counts out of the log.
        // The report is made from the log, so it cannot be expected to include them.
        let lost_usage: ModelUsage = ledger.lost_turn_usage.values().copied().sum();
        let usage = context
            .telemetry_profile()
            .disjoint_usage(agent_usage.without(lost_usage));
        let cached_tokens = usage.cached_tokens();
        let usage = usage.without(ledger.unlogged_usage);
        // Session files need not say what the tokens cost.
        let may_lack_cost = SyncSteps::new(context).replaces_telemetry()
            && reported_total(&report, UsageMeasure::Cost) == 0.0;
        for measure in UsageMeasure::iter() {
            if measure == UsageMeasure::Cost && may_lack_cost {
                continue;
            }
            let Some(amount) = usage.get(measure) else {
                continue;
            };
            let expected = ExpectedTotal {
                amount,
                with_cache: (measure == UsageMeasure::Input).then_some(amount + cached_tokens),
            };
            check_measure(command, &report, measure, expected, ledger);
        }
    }
}

/// Returns the measure of a field of the report, such as `totals.input_tokens`, and the amount that
/// the run's last complete report has there. Returns `None` for any other field.
pub fn reported_usage_total(
    context: &JudgeContext<'_>,
    field: &str,
) -> Option<(UsageMeasure, f64)> {
    let key = field.strip_prefix("totals.")?;
    let measure = UsageMeasure::iter().find(|&measure| report_key(measure) == key)?;
    let mut commands = context.evidence.commands.iter();
    let (_, run) = commands.rfind(|(_, run)| is_complete_usage_report(run))?;
    Some((measure, reported_total(&run.stdout_json()?, measure)))
}

/// What a report should have for one measure.
#[derive(Clone, Copy)]
struct ExpectedTotal {
    amount: f64,
    /// For input tokens, the wrong amount that includes the cached ones.
    with_cache: Option<f64>,
}

impl ExpectedTotal {
    /// Says how a wrong amount came about, if that is recognised, so that a known gap can match it.
    fn find_origin(self, actual: f64) -> Option<&'static str> {
        let with_cache = self.with_cache.unwrap_or(self.amount);
        let double_counts = [
            self.amount * 2.0,
            self.amount + with_cache,
            with_cache * 2.0,
        ];
        if is_same_amount(with_cache, actual) {
            Some(COUNT_WITH_CACHE)
        } else if double_counts.iter().any(|&sum| is_same_amount(sum, actual)) {
            Some("a second count")
        } else {
            None
        }
    }
}

/// Returns the report's total for one measure. A total that the report leaves out counts as 0.
fn reported_total(report: &Value, measure: UsageMeasure) -> f64 {
    let total = &report["totals"][report_key(measure)];
    total.as_f64().unwrap_or_default()
}

/// Whether this is a successful `token-usage --json` that ran after the session, with no filter.
pub fn is_complete_usage_report(run: &BeaconCommandRun) -> bool {
    run.kind() == Some(BeaconCommandKind::TokenUsage)
        && run.has_flag("--json")
        && !FILTER_FLAGS.iter().any(|flag| run.has_flag(flag))
        && run.code == Some(0)
        && matches!(run.moment, CommandPhase::After(_))
}

/// Checks the report's total for one measure, such as input tokens, and the sum of each breakdown.
fn check_measure(
    command: &JudgedCommand<'_>,
    report: &Value,
    measure: UsageMeasure,
    expected: ExpectedTotal,
    ledger: &mut ComparisonLedger<'_>,
) {
    let mut record = |field: &str, actual: f64, passed: bool| {
        let copy_of = expected.find_origin(actual).filter(|_| !passed);
        let assertion = CommandAssertion {
            field,
            expected: &format_amount(expected.amount),
            actual: &format_amount(actual),
        };
        command.record_check_with_copy_of(JudgeRule::Report, passed, assertion, copy_of, ledger);
    };

    let key = report_key(measure);
    let total = reported_total(report, measure);
    let is_total_right = is_same_amount(expected.amount, total);
    record(&format!("totals.{key}"), total, is_total_right);

    for breakdown in BREAKDOWN_KEYS {
        let rows = array_items(&report[breakdown]);
        let sum: f64 = rows.iter().map(|row| amount_in_row(row, key)).sum();
        // A breakdown that only repeats the total's error is not counted as a second failure.
        let passed = is_same_amount(total, sum) || is_same_amount(expected.amount, sum);
        record(&format!("{breakdown}.*.{key}"), sum, passed);
    }
}

/// Returns `row.usage[key]` or else `row[key]` from one row of a breakdown, or 0 if it has neither.
fn amount_in_row(row: &Value, key: &str) -> f64 {
    let nested_amount = row["usage"][key].as_f64();
    nested_amount.or(row[key].as_f64()).unwrap_or_default()
}

/// Returns what the agent used in all of its sessions. Returns `None` if that is unknown for some
/// session, or if it comes to no tokens at all.
fn total_agent_usage(did: &DidRecord) -> Option<ModelUsage> {
    let sessions = did.sessions.keys();
    let total: Option<ModelUsage> = sessions.map(|id| session_usage(did, id)).sum();
    total.filter(|usage| usage.total_tokens() > 0)
}

/// Returns the agent's own total for a session. If that is zero, returns the sum of the session's
/// turns (its requests to the model) instead.
fn session_usage(did: &DidRecord, session_id: &str) -> Option<ModelUsage> {
    let reported_total = did.session_usage(session_id)?;
    if reported_total.total_tokens() > 0 {
        return Some(reported_total);
    }
    let turns = did.turns.iter().filter(|turn| turn.session == session_id);
    Some(turns.map(|turn| turn.usage).sum())
}

/// Returns the JSON key under which `token-usage` reports a measure.
fn report_key(measure: UsageMeasure) -> &'static str {
    match measure {
        UsageMeasure::Input => "input_tokens",
        UsageMeasure::Output => "output_tokens",
        UsageMeasure::CacheRead => "cache_read_input_tokens",
        UsageMeasure::CacheCreation => "cache_creation_input_tokens",
        UsageMeasure::Cost => "cost_usd",
    }
}
