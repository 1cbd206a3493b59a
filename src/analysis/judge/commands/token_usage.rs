//! Whether `token-usage` reports what the agent used.

use serde_json::Value;
use strum::IntoEnumIterator;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::analysis::judge::wording::rule_check_name;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase};
use crate::format::record::json::array_items;
use crate::format::record::usage::{format_amount, is_same_amount};
use crate::format::record::{ModelUsage, UsageMeasure};
use crate::format::scenario::JudgeRule;

/// With one of these, `token-usage` reports only a part.
const FILTERS: [&str; 7] = [
    "--since",
    "--until",
    "--session",
    "--model",
    "--harness",
    "--repository",
    "--run-id",
];

pub fn check(
    case: &JudgeContext<'_>,
    all: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let is_of_whole_log = |ran: &&JudgedCommand<'_>| {
        let run = ran.run;
        let is_whole = run.has_flag("--json") && !FILTERS.iter().any(|flag| run.has_flag(flag));
        run.kind() == Some(BeaconCommandKind::TokenUsage)
            && is_whole
            && run.code == Some(0)
            && matches!(run.moment, CommandPhase::After(_))
    };
    for ran in all.iter().filter(is_of_whole_log) {
        let Some(report) = ran.require_json_report(ledger) else {
            continue;
        };
        let used: Option<ModelUsage> = case
            .did
            .sessions
            .keys()
            .map(|session| used_in(case, session))
            .sum();
        let Some(used) = used.filter(|used| used.total_tokens() > 0) else {
            findings.warn(
                rule_check_name(JudgeRule::Report),
                format!(
                    "what the agent used is not known, so {} was not held to it",
                    ran.run.label()
                ),
            );
            continue;
        };
        // The report is made from the log, so it cannot have what a known gap kept from there.
        let lost: ModelUsage = ledger.lost_turn_usage.values().copied().sum();
        let reportable = |measure| {
            Some((
                measure,
                used.get(measure)? - lost.get(measure).unwrap_or_default(),
            ))
        };
        for (measure, used) in UsageMeasure::iter().filter_map(reportable) {
            let key = key_of(measure);
            let mut sums = vec![(
                format!("totals.{key}"),
                report["totals"][key].as_f64().unwrap_or_default(),
            )];
            for group in ["by_model", "by_harness"] {
                let of_row = |row: &Value| {
                    row["usage"][key]
                        .as_f64()
                        .or(row[key].as_f64())
                        .unwrap_or_default()
                };
                sums.push((
                    format!("{group}.*.{key}"),
                    array_items(&report[group]).iter().map(of_row).sum(),
                ));
            }
            let total = sums[0].1;
            for (index, (field, sum)) in sums.iter().enumerate() {
                // A group that is wrong just as the total is makes no second finding.
                let is_kept =
                    is_same_amount(used, *sum) || (index > 0 && is_same_amount(total, *sum));
                let copy_of =
                    (!is_kept && is_same_amount(used * 2.0, *sum)).then_some("a second count");
                let claim = CommandAssertion {
                    field,
                    expected: &format_amount(used),
                    actual: &format_amount(*sum),
                };
                ran.record_check_with_copy_of(JudgeRule::Report, is_kept, claim, copy_of, ledger);
            }
        }
    }
}

/// By the agent's own count, or else by its turns.
fn used_in(case: &JudgeContext<'_>, session: &str) -> Option<ModelUsage> {
    let in_turns = || {
        case.did
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum()
    };
    let counted = case.did.session_usage(session)?;
    Some(if counted.total_tokens() > 0 {
        counted
    } else {
        in_turns()
    })
}

fn key_of(measure: UsageMeasure) -> &'static str {
    match measure {
        UsageMeasure::Input => "input_tokens",
        UsageMeasure::Output => "output_tokens",
        UsageMeasure::CacheRead => "cache_read_input_tokens",
        UsageMeasure::CacheCreation => "cache_creation_input_tokens",
        UsageMeasure::Cost => "cost_usd",
    }
}
