//! Marks each failure that follows from another failure of the same run, so that a report can show
//! one cause with a list of its consequences.
//!
//! A failure is marked only if the run's evidence shows the link. It stays a failure either way.
//!
//! A *repair* is an edit to the log that undoes a failure, such as adding an event that was lost.
//! If an expectation is met once the failures of one rule are repaired, they are its cause.

use std::collections::{BTreeMap, HashMap};

use strum::IntoEnumIterator;

use super::commands::reported_usage_total;
use super::context::JudgeContext;
use super::expectation_matcher::ExpectationMatcher;
use super::hook_only::needs_hooks;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use super::process_health::{COLLECTOR_ALIVE_CHECK, LOG_EXISTS_CHECK};
use super::repair::{LogRepair, for_each_repaired_event};
use super::wording::rule_check_name;
use crate::base::error::Result;
use crate::format::record::logged::LoggedEventChannel;
use crate::format::record::usage::is_same_amount;
use crate::format::record::{EvidenceHop, UsageMeasure};
use crate::format::scenario::expectation_check_name;
use crate::format::scenario::{EventExpectation, JudgeRule};
use crate::store::verdict::Finding;

/// The parts of an event that say what the agent did. A threat rule needs one of them to fire.
const ACTIVITY_FIELDS: [&str; 5] = ["prompt", "tool", "command", "file", "mcp"];

/// The rules about the fields that an event has only if it is of the right kind.
const KIND_DEPENDENT_RULES: [JudgeRule; 6] = [
    JudgeRule::Command,
    JudgeRule::Prompt,
    JudgeRule::Path,
    JudgeRule::Mcp,
    JudgeRule::Decision,
    JudgeRule::Field,
];

/// The expectations that failed, each under the name of its check.
type FailedExpectations<'a> = BTreeMap<String, &'a EventExpectation>;

/// For each failed check that follows from another, the name of that other check.
type CausesByCheck = BTreeMap<String, String>;

/// Finds which of the failures in a ledger follow from others.
pub struct CauseFinder<'a> {
    pub context: &'a JudgeContext<'a>,
    pub ledger: &'a ComparisonLedger<'a>,
}

impl CauseFinder<'_> {
    /// Sets `caused_by` on each failure whose cause is another failure. Call this after the last
    /// check. Fails only if the log cannot be read again.
    pub fn mark_consequences(&self, findings: &mut FindingCollector) -> Result<()> {
        let mut causes = self.find_causes_by_place();
        self.find_causes_in_log(findings, &mut causes)?;

        let has_collector_died = findings.has_failed(COLLECTOR_ALIVE_CHECK);
        for finding in findings.failures_mut() {
            if self.ledger.has_lost_last_exports && is_loss_in_collector(finding) {
                describe_loss_of_last_exports(finding);
                if has_collector_died {
                    causes.insert(finding.check.clone(), COLLECTOR_ALIVE_CHECK.to_owned());
                }
            }
        }

        for finding in findings.failures_mut() {
            // A cause may have a cause of its own. No chain leads back to its start.
            let first_cause = causes.get(&finding.check);
            let chain = std::iter::successors(first_cause, |cause| causes.get(*cause));
            finding.caused_by = chain.take(causes.len()).last().cloned();
        }
        Ok(())
    }

    /// Finds the rules that failed only on lines where a more basic rule failed too: a hook that
    /// logged nothing because it crashed or hung, and a field that an event lacks because the event
    /// is of the wrong kind.
    fn find_causes_by_place(&self) -> CausesByCheck {
        let mut candidates = vec![
            (JudgeRule::Hooks, JudgeRule::Hang),
            (JudgeRule::Hooks, JudgeRule::Crash),
        ];
        for rule in KIND_DEPENDENT_RULES {
            if !self
                .ledger
                .failures_of(rule)
                .any(|failed| failed.has_logged_value)
            {
                candidates.push((rule, JudgeRule::Action));
            }
        }

        let mut causes = CausesByCheck::new();
        for (rule, cause) in candidates {
            let mut places = self
                .ledger
                .failures_of(rule)
                .flat_map(|failed| &failed.places);
            let has_cause_at = |place| {
                self.ledger
                    .failures_of(cause)
                    .any(|failed| failed.places.contains(place))
            };
            if self.ledger.has_rule_failed(rule)
                && places.all(|at| at.is_some() && has_cause_at(at))
            {
                causes.insert(rule_check_name(rule), rule_check_name(cause));
            }
        }
        causes
    }

    /// Finds the causes of the failures that depend on what the log holds: unmet expectations,
    /// threat rules that stayed silent, and a wrong report of the tokens.
    fn find_causes_in_log(
        &self,
        findings: &mut FindingCollector,
        causes: &mut CausesByCheck,
    ) -> Result<()> {
        let context = self.context;
        let mut expectations = failed_expectations(context, findings);
        let mut silent_rule_checks = Vec::new();
        for threat_rule in &context.scenario.detects {
            let check = format!("detects.{threat_rule}");
            let is_defined = !context.meta.build.rules_absent.contains(threat_rule);
            if is_defined && findings.has_failed(&check) {
                silent_rule_checks.push(check);
            }
        }
        let mut wrong_totals = self.wrong_usage_totals();
        if expectations.is_empty() && silent_rule_checks.is_empty() && wrong_totals.is_empty() {
            return Ok(());
        }

        // Known gaps and other conventions are undone throughout, so that each change is due to a
        // failure.
        let mut repairs: Vec<&LogRepair> =
            self.ledger.repairs_by_gap().values().flatten().collect();
        repairs.extend(&self.ledger.convention_repairs);
        let as_logged = LogContents::read(context, &expectations, &[])?;
        let without_gaps = LogContents::read(context, &expectations, &repairs)?;
        if !as_logged.explains_totals(&wrong_totals) {
            wrong_totals.clear();
        }

        // The rules are repaired one after another, and the blame goes to the one that makes the
        // difference. The basic rules come last, so that they get it where several are needed.
        for (&rule, rule_repairs) in self.ledger.repairs_by_failed_rule().iter().rev() {
            if !self.ledger.has_rule_failed(rule) {
                continue;
            }
            repairs.extend(rule_repairs);
            let repaired = LogContents::read(context, &expectations, &repairs)?;
            expectations.retain(|check, _| {
                let is_explained = repaired.improves_on(&without_gaps, check);
                if is_explained {
                    causes.insert(check.clone(), rule_check_name(rule));
                }
                !is_explained
            });
            if repaired.changes_totals_of(&without_gaps, &wrong_totals) {
                causes.insert(rule_check_name(JudgeRule::Report), rule_check_name(rule));
                wrong_totals.clear();
            }
        }

        let is_stand_in = context.meta.setup.stand_in.is_some();
        let missing_actions = expectations
            .keys()
            .filter(|check| as_logged.lacks_action_of(check));
        if is_stand_in && !as_logged.has_agent_event && missing_actions.count() > 1 {
            report_unlogged_payloads(findings);
        }

        // No repair is known for what was never sent, or was sent to a collector that had died.
        let Some(loss) = find_loss_of_events(findings) else {
            return Ok(());
        };
        let mappings = context.mappings;
        let agent = context.meta.agent();
        for (check, expectation) in expectations {
            let is_from_hook =
                expectation.needs_hooks || needs_hooks(expectation, mappings, agent.as_str());
            let was_lost_with_collector = loss == COLLECTOR_ALIVE_CHECK && !is_from_hook;
            if as_logged.lacks_action_of(&check)
                && !mappings.is_endpoint_action(&expectation.action)
                && (was_lost_with_collector || !as_logged.has_activity)
            {
                causes.insert(check, loss.clone());
            }
        }
        if !as_logged.has_activity {
            for check in silent_rule_checks {
                causes.insert(check, loss.clone());
            }
            if !wrong_totals.is_empty() && as_logged.usage_sums.is_empty() {
                causes.insert(rule_check_name(JudgeRule::Report), loss);
            }
        }
        Ok(())
    }

    /// Returns each total that `token-usage` got wrong, with the amount that it reported. Returns
    /// nothing if anything else is wrong with Beacon's reports.
    fn wrong_usage_totals(&self) -> Vec<(UsageMeasure, f64)> {
        let fields = self
            .ledger
            .failures_of(JudgeRule::Report)
            .flat_map(|failed| &failed.fields);
        let totals: Option<Vec<_>> = fields
            .map(|field| reported_usage_total(self.context, field))
            .collect();
        totals.unwrap_or_default()
    }
}

fn failed_expectations<'a>(
    context: &'a JudgeContext<'_>,
    findings: &FindingCollector,
) -> FailedExpectations<'a> {
    let mut failed = FailedExpectations::new();
    for (index, expectation) in context.scenario.expect.iter().enumerate() {
        let check = expectation_check_name(index, &expectation.action);
        if findings.has_failed(&check) {
            failed.insert(check, expectation);
        }
    }
    failed
}

/// Returns the most basic failed check that says that whole events were lost, if there is one.
fn find_loss_of_events(findings: &FindingCollector) -> Option<String> {
    let checks = [
        LOG_EXISTS_CHECK.to_owned(),
        COLLECTOR_ALIVE_CHECK.to_owned(),
        rule_check_name(JudgeRule::Present),
        rule_check_name(JudgeRule::Sent),
        rule_check_name(JudgeRule::Hooks),
    ];
    checks.into_iter().find(|check| findings.has_failed(check))
}

/// Adds the cause of the unmet expectations of a stand-in run whose log has none of its payloads.
/// Such a run sends fixed payloads in place of an agent, and has no other check for lost events.
fn report_unlogged_payloads(findings: &mut FindingCollector) {
    if find_loss_of_events(findings).is_some() {
        return;
    }
    let summary = "Beacon logged none of the payloads that the scenario gave it";
    let Some(finding) = findings.add_cause(rule_check_name(JudgeRule::Present), summary) else {
        return;
    };
    finding.set_why("Look for a collector or a hook that stopped, or that cannot write the log.");
    finding.hop = Some(EvidenceHop::SentToLogged);
}

fn is_loss_in_collector(finding: &Finding) -> bool {
    finding.check == rule_check_name(JudgeRule::Present)
        && !finding.convention
        && finding.hop == Some(EvidenceHop::SentToLogged)
}

/// Rewords a finding about lost events to say that the collector stopped logging. No mapping is
/// suggested, since no particular kind of event was dropped.
fn describe_loss_of_last_exports(finding: &mut Finding) {
    let count_text = &finding.summary[finding.summary_without_count().len()..];
    finding.summary = format!(
        "Beacon's collector never logged the last telemetry that the agent sent{count_text}"
    );
    finding.set_why(
        "Whole telemetry requests are missing, and nothing sent after them is in the log. Look \
         for a collector that stopped, was killed before it flushed, or cannot write the log.",
    );
    finding.mappings.clear();
}

/// What a log holds after some repairs, as far as the search for causes needs to know.
struct LogContents {
    /// How the log fares against each failed expectation, by the name of its check.
    matchers: BTreeMap<String, ExpectationMatcher>,
    /// Whether some event is about anything but Beacon's own install and commands.
    has_agent_event: bool,
    /// Whether some event reports a prompt or a tool call.
    has_activity: bool,
    /// The sum of each measure, by the field that holds it. The channels are summed apart, because
    /// several may count the same tokens.
    usage_sums: HashMap<(&'static str, LoggedEventChannel), f64>,
}

impl LogContents {
    /// Reads the run's log with these repairs. A run with no log reads as an empty one.
    fn read(
        context: &JudgeContext<'_>,
        expectations: &FailedExpectations<'_>,
        repairs: &[&LogRepair],
    ) -> Result<Self> {
        let mut contents = Self {
            matchers: BTreeMap::new(),
            has_agent_event: false,
            has_activity: false,
            usage_sums: HashMap::new(),
        };
        for (check, expectation) in expectations {
            let matcher = ExpectationMatcher::new(expectation, context.mappings);
            contents.matchers.insert(check.clone(), matcher);
        }
        let Some(log) = &context.evidence.log else {
            return Ok(contents);
        };

        for_each_repaired_event(log, repairs.iter().copied(), |line, event| {
            for matcher in contents.matchers.values_mut() {
                matcher.observe_event(line, event);
            }
            contents.has_agent_event |= !context.mappings.is_endpoint_action(event.action());
            contents.has_activity |= ACTIVITY_FIELDS.iter().any(|path| event.is_populated(path));
            for field in UsageMeasure::iter().map(UsageMeasure::log_field) {
                if let Some(amount) = event.get_path(field).and_then(|value| value.as_f64()) {
                    let key = (field, event.channel());
                    *contents.usage_sums.entry(key).or_default() += amount;
                }
            }
        })?;
        Ok(contents)
    }

    /// Whether this log meets an expectation that `earlier` does not, or at least has the expected
    /// action that `earlier` lacks altogether. The second test is needed because an event that a
    /// repair adds has only its required fields.
    fn improves_on(&self, earlier: &Self, check: &str) -> bool {
        let is_met_in = |log: &Self| log.matchers.get(check).is_some_and(|found| found.is_met());
        (is_met_in(self) && !is_met_in(earlier))
            || (earlier.lacks_action_of(check) && !self.lacks_action_of(check))
    }

    /// Whether no event has the action that the expectation of this check asks for.
    fn lacks_action_of(&self, check: &str) -> bool {
        let matcher = self.matchers.get(check);
        matcher.is_some_and(|matcher| matcher.events_with_action == 0)
    }

    /// Returns the sum of one measure in each channel that has it.
    fn sums_of(&self, measure: UsageMeasure) -> impl Iterator<Item = f64> {
        self.usage_sums
            .iter()
            .filter(move |((field, _), _)| *field == measure.log_field())
            .map(|(_, sum)| *sum)
    }

    /// Whether each of these reported totals is what the log adds up to. If so, the fault is in the
    /// log and not in the command that reported them.
    fn explains_totals(&self, totals: &[(UsageMeasure, f64)]) -> bool {
        totals.iter().all(|&(measure, total)| {
            is_same_amount(self.sums_of(measure).sum(), total)
                || self.sums_of(measure).any(|sum| is_same_amount(sum, total))
        })
    }

    /// Whether there are totals, and this log differs from `earlier` in the measure of each.
    fn changes_totals_of(&self, earlier: &Self, totals: &[(UsageMeasure, f64)]) -> bool {
        let has_changed = |&(measure, _): &(UsageMeasure, f64)| {
            !is_same_amount(self.sums_of(measure).sum(), earlier.sums_of(measure).sum())
        };
        !totals.is_empty() && totals.iter().all(has_changed)
    }
}
