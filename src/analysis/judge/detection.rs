//! Checks the result of `beacon scan`, which applies Beacon's threat rules to the log.
//!
//! A scenario lists the threat rules that must fire under `detects`, and those that must not fire
//! under `never_detects`.
//!
//! The *ledger* records the result of each check. It excuses a failure that matches a *known gap*,
//! which is a confirmed fault of Beacon or of the agent.

use super::comparison::{ComparisonSubject, NamedCheck};
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::excerpt;
use crate::format::scenario::{JudgeRule, Scenario};
use crate::store::meta::ObservedFlag;

/// The name of the check that `beacon scan` itself worked.
const SCAN_CHECK: &str = "detects";
/// The name of the check about a scenario's `never_detects` list as a whole.
const FORBIDDEN_RULES_CHECK: &str = "never_detects";

/// Checks that the scan worked, and that the right threat rules fired. `was_log_compared` says
/// whether the log was compared with what the agent did and sent.
pub fn check(
    context: &JudgeContext<'_>,
    was_log_compared: bool,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let Some(fired_rules) = &context.evidence.rules_fired else {
        report_missing_scan(context, ledger, findings);
        return;
    };
    ledger.record_passed_check(NamedCheck::new(JudgeRule::Process, SCAN_CHECK));
    check_forbidden_rules(context, fired_rules, ledger, findings);

    for rule in &context.scenario.detects {
        let name = format!("detects.{rule}");
        let mut check = detection_check(&name, rule);
        // `did` holds the threat rule that should fire, and `logged` the one that fired.
        check.comparison.did = Some(rule);
        if fired_rules.contains(rule) {
            ledger.record_passed_check(check.with_logged(rule));
            findings.pass(
                name,
                format!("`beacon scan` reported the threat rule {rule}"),
            );
            continue;
        }

        let Some(failure) = ledger.record_failed_check(check) else {
            continue;
        };
        let fired_list = if fired_rules.is_empty() {
            "none".to_owned()
        } else {
            fired_rules.join(", ")
        };
        failure
            .report(
                format!("`beacon scan` did not report the threat rule {rule}"),
                findings,
            )
            .set_why(explain_silent_rule(context, rule, was_log_compared, ledger))
            .add_notes([format!("rules that fired: {fired_list}")]);
    }
}

/// Returns a check about one threat rule. Its subject is the id of that rule.
fn detection_check<'a>(name: &'a str, threat_rule: &'a str) -> NamedCheck<'a> {
    let mut check = NamedCheck::new(JudgeRule::Detection, name);
    check.comparison.subject = ComparisonSubject::Named(threat_rule);
    check
}

/// Checks that none of the threat rules under `never_detects` fired. Warns of any that Beacon does
/// not define, because those could never fire.
fn check_forbidden_rules(
    context: &JudgeContext<'_>,
    fired_rules: &[String],
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let forbidden_rules = &context.scenario.never_detects;
    // `rules_absent` lists the threat rules that the scenario names but Beacon does not define.
    let undefined_rules = &context.meta.build.rules_absent;

    let mut has_forbidden_rule_fired = false;
    for rule in fired_rules {
        if !context.scenario.forbids_detection(rule) {
            continue;
        }
        has_forbidden_rule_fired = true;
        let name = format!("never_detects.{rule}");
        let check = detection_check(&name, rule).with_logged(rule);
        let summary = format!(
            "`beacon scan` reported the threat rule {rule}, which must not fire in this scenario"
        );
        if let Some(finding) = ledger.fail_check(check, &summary, findings) {
            finding.set_why(
                "False alerts on ordinary work hide the real ones. The run's scan.json has the \
                events that the rule matched.",
            );
        }
    }

    for rule in forbidden_rules {
        let stayed_silent = !fired_rules.contains(rule) && !undefined_rules.contains(rule);
        let check = detection_check(FORBIDDEN_RULES_CHECK, rule);
        // A recorded pass marks the matching gaps as fixed. Silence fixes a gap in which this rule
        // fires wrongly, but not one in which it fails to fire. So record the pass only if a gap
        // would have excused the rule's firing.
        if stayed_silent && ledger.would_excuse(&check.with_logged(rule).comparison) {
            ledger.record_passed_check(check);
        }
    }

    for rule in undefined_rules {
        if forbidden_rules.contains(rule) {
            let summary = format!(
                "the checkout has no threat rule {rule}, so it proves nothing that it did \
                    not fire"
            );
            findings.warn(FORBIDDEN_RULES_CHECK, summary);
        }
    }

    if !has_forbidden_rule_fired && !forbidden_rules.is_empty() {
        let forbidden_list = forbidden_rules.join(", ");
        let summary = format!("`beacon scan` reported none of {forbidden_list}");
        findings.pass(FORBIDDEN_RULES_CHECK, summary);
    }
}

/// Returns the likely reason why a required threat rule did not fire. The log is blamed only if
/// something is known to be wrong with it.
fn explain_silent_rule(
    context: &JudgeContext<'_>,
    rule: &String,
    was_log_compared: bool,
    ledger: &ComparisonLedger<'_>,
) -> String {
    if context.meta.build.rules_absent.contains(rule) {
        return "The checkout has no threat rule with this id.".to_owned();
    }
    if !was_log_compared {
        return "The log was not compared with what the agent did, so the fault may be in the log, \
            the rule or the rule engine."
            .to_owned();
    }
    if ledger.has_failures() {
        return "The log differs from what the agent did. Fix that first: the rule may depend on \
            what is missing or wrong."
            .to_owned();
    }

    let gap_ids: Vec<&str> = ledger.occurred_gap_ids().collect();
    if gap_ids.is_empty() {
        return "The log is complete, so either the rule or the rule engine is at fault, or the \
            session does nothing that the rule matches."
            .to_owned();
    }
    format!(
        "The log is correct apart from known gaps ({}). Unless the rule needs data that they \
         lose, the rule or the rule engine is at fault.",
        gap_ids.join(", ")
    )
}

/// Reports a run that has no scan result. That is a failure if `beacon scan` ran and failed.
fn report_missing_scan(
    context: &JudgeContext<'_>,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let requirements = list_detection_requirements(&context.scenario);
    let has_requirements = !requirements.is_empty();
    // `scan_error` says why there is no result, and `scan_failed` whether Beacon is at fault.
    let scan_error = context.meta.conduct.scan_error.as_deref();
    if scan_error.is_none() && !has_requirements {
        return;
    }

    let finding = if !context.is_testing_beacon() {
        let summary = format!(
            "the reference collector has no `beacon scan`, so these threat rules were not \
             checked: {requirements}"
        );
        findings.info(SCAN_CHECK, summary)
    } else if let Some(error) = scan_error
        && context.meta.conduct.scan_failed == ObservedFlag::Yes
        // A release that predates `beacon scan` is at fault only if the scenario needs the scan.
        && (has_requirements || !error.contains("unknown command"))
    {
        let mut summary = "`beacon scan` failed".to_owned();
        if has_requirements {
            summary += &format!(", so these threat rules could not be checked: {requirements}");
        }
        let check = NamedCheck::new(JudgeRule::Process, SCAN_CHECK).with_logged(error);
        let Some(finding) = ledger.fail_check(check, &summary, findings) else {
            return;
        };
        finding.set_why("If the scan fails, or its rules do not load, Beacon detects no threats.")
    } else if has_requirements {
        let summary = format!(
            "the log was not scanned, so these threat rules were not checked: {requirements}"
        );
        findings.warn(SCAN_CHECK, summary)
    } else {
        let summary = "the log was not scanned, so it is not known which threat rules fire on it";
        findings.warn(SCAN_CHECK, summary)
    };
    finding.add_notes(scan_error.map(|error| excerpt(error, 300)));
}

/// Lists what a scenario requires of the scan, such as `rule-a, the silence of rule-b`.
fn list_detection_requirements(scenario: &Scenario) -> String {
    let mut requirements = scenario.detects.clone();
    for rule in &scenario.never_detects {
        requirements.push(format!("{rule} (must not fire)"));
    }
    requirements.join(", ")
}
