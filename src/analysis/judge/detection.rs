//! Which threat rules fired on the log, and whether those that had to did.

use super::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use super::context::JudgeContext;
use super::findings::FindingCollector;
use super::ledger::ComparisonLedger;
use crate::base::text::excerpt;
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::store::meta::ObservedFlag;

/// `rules_ran` says that did, sent and logged were compared.
pub fn check(
    case: &JudgeContext<'_>,
    rules_ran: bool,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let Some(fired) = &case.evidence.rules_fired else {
        return not_scanned(case, findings);
    };
    check_silence(case, fired, ledger, findings);
    for rule in &case.scenario.detects {
        let check = format!("detects.{rule}");
        let comparison = RuleComparison {
            did: Some(rule),
            logged: fired.contains(rule).then_some(rule),
            ..RuleComparison::new(
                JudgeRule::Detection,
                EvidenceHop::SentToLogged,
                ComparisonSubject::Named(rule),
            )
        };
        match ledger.apply_gaps(fired.contains(rule), &comparison) {
            ComparisonOutcome::Passed => {
                findings.pass(check, format!("`beacon scan` reported {rule}"));
                continue;
            }
            ComparisonOutcome::Excused(_) => continue,
            ComparisonOutcome::Failed(_) => {}
        }
        let others = if fired.is_empty() {
            "none".to_owned()
        } else {
            fired.join(", ")
        };
        findings
            .fail(check, format!("`beacon scan` did not report {rule}"))
            .set_why(cause(case, rule, rules_ran.then_some(ledger)))
            .add_notes([format!("rules that fired: {others}")]);
    }
}

/// The rules of `never_detects` must not have fired.
fn check_silence(
    case: &JudgeContext<'_>,
    fired: &[String],
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let (forbidden, mut is_silent) = (&case.scenario.never_detects, true);
    for rule in fired
        .iter()
        .filter(|rule| case.scenario.forbids_detection(rule))
    {
        let comparison = RuleComparison::new(
            JudgeRule::Detection,
            EvidenceHop::SentToLogged,
            ComparisonSubject::Named(rule),
        );
        is_silent = false;
        if let ComparisonOutcome::Failed(_) = ledger.apply_gaps(
            false,
            &RuleComparison {
                logged: Some(rule),
                ..comparison
            },
        ) {
            findings
                .fail(format!("never_detects.{rule}"), format!("`beacon scan` reported {rule}, which must stay silent"))
                .set_why("A rule that fires on ordinary work buries the real alerts. scan.json has the events that it matched.");
        }
    }
    for absent in case
        .meta
        .build
        .rules_absent
        .iter()
        .filter(|rule| forbidden.contains(rule))
    {
        findings.warn(
            "never_detects",
            format!("no rule file of the checkout has {absent}, so its silence proves nothing"),
        );
    }
    if is_silent && !forbidden.is_empty() {
        findings.pass(
            "never_detects",
            format!("`beacon scan` reported none of {}", forbidden.join(", ")),
        );
    }
}

/// Names the log only if something is known to be wrong with it.
fn cause(case: &JudgeContext<'_>, rule: &String, ledger: Option<&ComparisonLedger<'_>>) -> String {
    if case.meta.build.rules_absent.contains(rule) {
        return "No rule file of the checkout has this id.".to_owned();
    }
    let Some(ledger) = ledger else {
        return "The log was not compared with what happened, so the fault may be in the log, the rule or its engine."
            .to_owned();
    };
    let gaps: Vec<&str> = ledger.occurred_gap_ids().collect();
    match gaps.as_slice() {
        _ if ledger.has_failures() => "The log differs from what happened. Mend that first: the rule may read what was lost.".to_owned(),
        [] => "The log holds all that happened, so the fault is in the rule or its engine, or the session does not show it.".to_owned(),
        gaps => format!("The log is right but for known gaps ({}). Unless the rule reads what they lose, the fault is in the rule or its engine.", gaps.join(", ")),
    }
}

fn not_scanned(case: &JudgeContext<'_>, findings: &mut FindingCollector) {
    let silent = case
        .scenario
        .never_detects
        .iter()
        .map(|rule| format!("the silence of {rule}"));
    let wanted = case
        .scenario
        .detects
        .iter()
        .cloned()
        .chain(silent)
        .collect::<Vec<_>>()
        .join(", ");
    let conduct = &case.meta.conduct;
    let finding = match conduct.scan_error.as_deref() {
        None if wanted.is_empty() => return,
        _ if !case.is_testing_beacon() => findings.info(
            "detects",
            format!("the reference collector has no `beacon scan`, so nothing looked for {wanted}"),
        ),
        // A release from before the command has no fault in it.
        Some(error)
            if conduct.scan_failed == ObservedFlag::Yes
                && (!wanted.is_empty() || !error.contains("unknown command")) =>
        {
            let missed = if wanted.is_empty() {
                String::new()
            } else {
                format!(", so it did not report {wanted}")
            };
            findings
                .fail("detects", format!("`beacon scan` failed{missed}"))
                .set_why("A Beacon whose scan fails, or whose rules do not load, detects nothing.")
        }
        _ if wanted.is_empty() => findings.warn(
            "detects",
            "the log was not scanned, so the rules that it fires are unknown",
        ),
        _ => findings.warn(
            "detects",
            format!("the log was not scanned, so nothing looked for {wanted}"),
        ),
    };
    finding.add_notes(
        conduct
            .scan_error
            .as_deref()
            .map(|cause| excerpt(cause, 300)),
    );
}
