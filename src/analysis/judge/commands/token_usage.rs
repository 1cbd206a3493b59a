//! Whether `token-usage` reports what the agent used.

use serde_json::Value;
use strum::IntoEnumIterator;

use super::ran::{Claim, Ran};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::findings::Findings;
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::wording::rule_check;
use crate::format::record::commands::{Moment, Verb};
use crate::format::record::json::items;
use crate::format::record::usage::{amount, same_amount};
use crate::format::record::{Measure, Usage};
use crate::format::scenario::Rule;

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

pub fn check(case: &Case<'_>, all: &[Ran<'_>], ledger: &mut Ledger<'_>, findings: &mut Findings) {
    let is_of_whole_log = |ran: &&Ran<'_>| {
        let run = ran.run;
        let is_whole = run.has_flag("--json") && !FILTERS.iter().any(|flag| run.has_flag(flag));
        run.verb() == Some(Verb::TokenUsage)
            && is_whole
            && run.code == Some(0)
            && matches!(run.moment, Moment::After(_))
    };
    for ran in all.iter().filter(is_of_whole_log) {
        let Some(report) = ran.report(ledger) else {
            continue;
        };
        let used: Option<Usage> = case
            .did
            .sessions
            .keys()
            .map(|session| used_in(case, session))
            .sum();
        let Some(used) = used.filter(|used| used.tokens() > 0) else {
            findings.warn(
                rule_check(Rule::Report),
                format!(
                    "what the agent used is not known, so {} was not held to it",
                    ran.run.name()
                ),
            );
            continue;
        };
        // The report is made from the log, so it cannot have what a known gap kept from there.
        let lost: Usage = ledger.lost_turns.values().copied().sum();
        let reportable = |measure| {
            Some((
                measure,
                used.get(measure)? - lost.get(measure).unwrap_or_default(),
            ))
        };
        for (measure, used) in Measure::iter().filter_map(reportable) {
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
                    items(&report[group]).iter().map(of_row).sum(),
                ));
            }
            let total = sums[0].1;
            for (index, (field, sum)) in sums.iter().enumerate() {
                // A group that is wrong just as the total is makes no second finding.
                let is_kept = same_amount(used, *sum) || (index > 0 && same_amount(total, *sum));
                let copy_of =
                    (!is_kept && same_amount(used * 2.0, *sum)).then_some("a second count");
                let claim = Claim {
                    field,
                    wanted: &amount(used),
                    found: &amount(*sum),
                };
                ran.hold_explained(Rule::Report, is_kept, claim, copy_of, ledger);
            }
        }
    }
}

/// By the agent's own count, or else by its turns.
fn used_in(case: &Case<'_>, session: &str) -> Option<Usage> {
    let in_turns = || {
        case.did
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum()
    };
    let counted = case.did.total(session)?;
    Some(if counted.tokens() > 0 {
        counted
    } else {
        in_turns()
    })
}

fn key_of(measure: Measure) -> &'static str {
    match measure {
        Measure::Input => "input_tokens",
        Measure::Output => "output_tokens",
        Measure::CacheRead => "cache_read_input_tokens",
        Measure::CacheCreation => "cache_creation_input_tokens",
        Measure::Cost => "cost_usd",
    }
}
