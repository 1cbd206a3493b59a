//! Which threat rules fired on the log, and whether those that had to did.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::examine::Case;
use super::findings::Findings;
use crate::problem::Result;
use crate::store::meta::Observed;
use crate::store::{SCAN, SavedRun};
use crate::text::excerpt;

/// The ids in `scan.json`, if there is one.
pub fn rules_fired(run: &SavedRun) -> Result<Option<Vec<String>>> {
    #[derive(Deserialize)]
    struct Hit {
        rule_id: String,
    }

    // Go prints an empty list as `null`.
    let hits = run.read::<Option<Vec<Hit>>>(SCAN)?;
    Ok(hits
        .map(|hits| hits.into_iter().flatten().map(|hit| hit.rule_id).collect::<BTreeSet<_>>().into_iter().collect()))
}

pub fn check(case: &Case<'_>, fired: &Result<Option<Vec<String>>>, findings: &mut Findings) {
    let wanted = &case.scenario.detects;
    match fired {
        Ok(Some(fired)) => {
            for rule in wanted {
                let check = format!("detects.{rule}");
                if fired.contains(rule) {
                    findings.pass(check, format!("`beacon scan` reported {rule}"));
                } else {
                    let others = if fired.is_empty() { "none".to_owned() } else { fired.join(", ") };
                    findings
                        .fail(check, format!("`beacon scan` did not report {rule}"))
                        .why("The rule reads fields that the log lacks, or it is not among the rules that were scanned with.")
                        .notes([format!("rules that fired: {others}")]);
                }
            }
        }
        _ if wanted.is_empty() && case.meta.scan_error.is_none() => {}
        _ if case.meta.beacon_tested == Observed::No => {
            findings.info(
                "detects",
                format!("the reference collector has no `beacon scan`, so nothing looked for {}", wanted.join(", ")),
            );
        }
        unscanned => {
            let cause = unscanned.as_ref().err().map(|problem| &problem.what).or(case.meta.scan_error.as_ref());
            let finding = match (wanted.join(", "), case.meta.scan_failed) {
                (rules, _) if rules.is_empty() => {
                    findings.warn("detects", "the log was not scanned, so the rules that it fires are unknown")
                }
                (rules, Observed::Yes) => findings
                    .fail("detects", format!("`beacon scan` failed, so it did not report {rules}"))
                    .why("A Beacon whose scan fails, or whose rules do not load, detects nothing."),
                (rules, _) => {
                    findings.warn("detects", format!("the log was not scanned, so nothing looked for {rules}"))
                }
            };
            finding.notes(cause.map(|cause| excerpt(cause, 300)));
        }
    }
}
