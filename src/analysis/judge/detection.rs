//! Which threat rules fired on the log, and whether those that had to did.

use super::comparison::{ComparisonSubject, NamedCheck};
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::excerpt;
use crate::format::scenario::JudgeRule;
use crate::store::meta::ObservedFlag;

/// The name of the check that `beacon scan` itself worked.
const SCAN_CHECK: &str = "detects";

/// Returns a check about one threat rule. Its subject is the id of that rule.
fn detection_check<'a>(name: &'a str, threat_rule: &'a str) -> NamedCheck<'a> {
    let mut check = NamedCheck::new(JudgeRule::Detection, name);
    check.comparison.subject = ComparisonSubject::Named(threat_rule);
    check
}

/// `rules_ran` says that did, sent and logged were compared.
pub fn check(
    case: &JudgeContext<'_>,
    rules_ran: bool,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let Some(fired) = &case.evidence.rules_fired else {
        return not_scanned(case, ledger, findings);
    };
    ledger.record_passed_check(NamedCheck::new(JudgeRule::Process, SCAN_CHECK));
    check_silence(case, fired, ledger, findings);

    for rule in &case.scenario.detects {
        let name = format!("detects.{rule}");
        let mut check = detection_check(&name, rule);
        check.comparison.did = Some(rule);
        if fired.contains(rule) {
            ledger.record_passed_check(check.with_logged(rule));
            findings.pass(name, format!("`beacon scan` reported {rule}"));
            continue;
        }

        let Some(failure) = ledger.record_failed_check(check) else {
            continue;
        };
        let others = if fired.is_empty() {
            "none".to_owned()
        } else {
            fired.join(", ")
        };
        failure
            .report(format!("`beacon scan` did not report {rule}"), findings)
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
    let forbidden = &case.scenario.never_detects;
    let mut is_silent = true;
    for rule in fired
        .iter()
        .filter(|rule| case.scenario.forbids_detection(rule))
    {
        is_silent = false;
        let name = format!("never_detects.{rule}");
        let check = detection_check(&name, rule).with_logged(rule);
        let summary = format!("`beacon scan` reported {rule}, which must stay silent");
        if let Some(finding) = ledger.fail_check(check, &summary, findings) {
            finding.set_why("A rule that fires on ordinary work buries the real alerts. scan.json has the events that it matched.");
        }
    }

    for rule in forbidden {
        let stayed_silent = !fired.contains(rule) && !case.meta.build.rules_absent.contains(rule);
        let check = detection_check("never_detects", rule);
        // Silence shows a fix only for a gap about this rule firing, not for one about it missing.
        if stayed_silent && ledger.would_excuse(&check.with_logged(rule).comparison) {
            ledger.record_passed_check(check);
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

fn not_scanned(
    case: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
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
            SCAN_CHECK,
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
            let check = NamedCheck::new(JudgeRule::Process, SCAN_CHECK).with_logged(error);
            let summary = format!("`beacon scan` failed{missed}");
            let Some(finding) = ledger.fail_check(check, &summary, findings) else {
                return;
            };
            finding
                .set_why("A Beacon whose scan fails, or whose rules do not load, detects nothing.")
        }
        _ if wanted.is_empty() => findings.warn(
            SCAN_CHECK,
            "the log was not scanned, so the rules that it fires are unknown",
        ),
        _ => findings.warn(
            SCAN_CHECK,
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
