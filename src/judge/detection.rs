//! Which threat rules fired on the log, and whether those that had to did.

use super::examine::Case;
use super::findings::Findings;
use crate::event::scan::Hits;
use crate::problem::{Advise, Result};
use crate::store::meta::Observed;
use crate::store::{SCAN, SavedRun};
use crate::text::excerpt;

/// The ids in `scan.json`, if there is one. A damaged file is an error: going on could turn a FAIL into a PASS.
pub fn rules_fired(run: &SavedRun) -> Result<Option<Vec<String>>> {
    Ok(run.read(SCAN).advise("restore the file or run the scenario again")?.map(Hits::rule_ids))
}

pub fn check(case: &Case<'_>, fired: Option<&[String]>, findings: &mut Findings) {
    let wanted = &case.scenario.detects;
    match fired {
        Some(fired) => {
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
        None if wanted.is_empty() && case.meta.scan_error.is_none() => {}
        None if case.meta.beacon_tested == Observed::No => {
            findings.info(
                "detects",
                format!("the reference collector has no `beacon scan`, so nothing looked for {}", wanted.join(", ")),
            );
        }
        None => {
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
            finding.notes(case.meta.scan_error.as_deref().map(|cause| excerpt(cause, 300)));
        }
    }
}
