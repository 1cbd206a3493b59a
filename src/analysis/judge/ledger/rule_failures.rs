//! Gathers the failed comparisons of one rule at one hop into a single FAIL finding.
//!
//! A run is observed at four stages: what the agent *did*, what it *sent* to Beacon, what Beacon
//! *logged*, and what Beacon *forwarded* to a service such as Splunk. A *hop* leads from one stage
//! to a later one, such as sent → logged. It tells the user whose fault a failure is.

use std::collections::BTreeSet;

use super::findings::{CitedOccurrences, FindingCollector, MAX_EXAMPLES};
use crate::analysis::judge::comparison::{ComparisonBasis, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::rule_table::{CitationStyle, rule_spec};
use crate::analysis::judge::wording;
use crate::base::text::pluralize;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::store::meta::ObservedFlag;
use crate::store::verdict::{ComparedValues, EvidenceCitation};

/// The most mappings that one finding suggests. A mapping is YAML with which the user declares that
/// a change in Beacon's log is intended.
const MAX_SUGGESTED_MAPPINGS: usize = 3;

/// What a finding says about a convention that has changed.
const CHANGED_CONVENTION_ADVICE: &str = "Nothing false was logged, but programs that read the \
    log may rely on the old behaviour. If the change is intended, run `beacon-sandbox accept`.";

/// The rule and the hop under which a failed comparison is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FailureCategory {
    pub rule: JudgeRule,
    pub hop: EvidenceHop,
    pub basis: ComparisonBasis,
}

impl FailureCategory {
    /// Returns the category for a comparison. That is normally the comparison's own rule and hop.
    ///
    /// What the agent sent is known if the tap (our capture of the network packets) recorded it, or
    /// if a stand-in took the agent's place. Otherwise we cannot tell whether the agent or Beacon
    /// is at fault, so the failure is reported at did → logged.
    pub fn for_comparison(context: &JudgeContext<'_>, comparison: &RuleComparison<'_>) -> Self {
        let RuleComparison {
            rule, hop, basis, ..
        } = *comparison;
        let depends_on_sent = rule_spec(rule).has_hop && hop != EvidenceHop::LoggedToForwarded;
        let is_sent_known = context.is_tapped() || context.meta.setup.stand_in.is_some();
        if !depends_on_sent || is_sent_known {
            return Self { rule, hop, basis };
        }

        // We cannot claim that something was never sent, only that the log lacks it. Under the rule
        // `sent`, a comparison with a field is about a usage count, and one without is about a
        // whole event.
        let rule = match rule {
            JudgeRule::Sent if comparison.field.is_empty() => JudgeRule::Present,
            JudgeRule::Sent => JudgeRule::Usage,
            other => other,
        };
        Self {
            rule,
            hop: EvidenceHop::DidToLogged,
            basis,
        }
    }
}

/// The failed comparisons of one [`FailureCategory`] that no known gap (confirmed fault) excuses.
#[derive(Default)]
pub struct RuleFailures {
    occurrences: CitedOccurrences,
    /// The compared values of the first few failures.
    example_values: Vec<ComparedValues>,
    /// The dotted path of every field that failed.
    pub fields: BTreeSet<String>,
    /// Mappings, as YAML, that would declare these failures to be intended changes.
    suggested_mappings: Vec<String>,
    /// The line of the run's files that each failure cites. `None` stands for those that cite none.
    pub places: BTreeSet<Option<RunFileLine>>,
    /// Whether some failure is about a value that is in the log, and not about a missing one.
    pub has_logged_value: bool,
}

impl RuleFailures {
    pub fn count(&self) -> usize {
        self.occurrences.count
    }

    /// Adds a failed comparison that is reported under `rule`.
    pub fn add(
        &mut self,
        context: &JudgeContext<'_>,
        rule: JudgeRule,
        comparison: &RuleComparison<'_>,
    ) {
        self.occurrences.add(|| wording::citation_for(comparison));
        self.places.insert(comparison.place);
        self.has_logged_value |= comparison.logged.is_some();
        if !comparison.field.is_empty() {
            self.fields.insert(comparison.field.to_owned());
        }

        let shows_values = rule_spec(rule).citation != CitationStyle::LoggedOnly;
        if shows_values && self.example_values.len() < MAX_EXAMPLES {
            let mut shown = *comparison;
            if !is_sent_value_observed(context, comparison) {
                shown.sent = None;
            }
            self.example_values.push(wording::compared_values(&shown));
        }
    }

    /// Adds the mapping that `make_mapping` returns, unless it is already there. `make_mapping` is
    /// not called if there are enough suggestions.
    pub fn suggest_mapping(&mut self, make_mapping: impl FnOnce() -> Option<String>) {
        if self.suggested_mappings.len() < MAX_SUGGESTED_MAPPINGS
            && let Some(mapping) = make_mapping()
            && !self.suggested_mappings.contains(&mapping)
        {
            self.suggested_mappings.push(mapping);
        }
    }

    /// Adds the FAIL finding for these failures.
    pub(super) fn report(
        &self,
        context: &JudgeContext<'_>,
        category: FailureCategory,
        findings: &mut FindingCollector,
    ) {
        let FailureCategory { rule, hop, basis } = category;
        let is_convention = basis != ComparisonBasis::Fact;
        let mut messages = wording::rule_messages(rule, hop, context.evidence.agent_display_name);
        if is_convention && rule != JudgeRule::Unnamed {
            messages.failed =
                "Beacon's output differs from the conventions recorded in the mappings".to_owned();
            messages.why = CHANGED_CONVENTION_ADVICE.to_owned();
        }
        let summary = format!("{} ({})", messages.failed, pluralize(self.count(), "time"));

        let finding = findings.fail(wording::rule_check_name(rule), summary);
        finding
            .set_why(messages.why)
            .add_evidence(self.occurrences.evidence())
            .add_evidence(diagnostic_evidence(context, category));
        finding.hop = rule_spec(rule).has_hop.then_some(hop);
        finding.convention = is_convention;
        finding.count = Some(self.count());
        finding.values = self.example_values.clone();
        finding.fields = self.fields.clone();
        finding.mappings = self.suggested_mappings.clone();
    }
}

/// Whether the comparison's `sent` value comes from a record of what was sent. Without the tap, the
/// telemetry is rebuilt from Beacon's log, which does not show what was really sent.
fn is_sent_value_observed(context: &JudgeContext<'_>, comparison: &RuleComparison<'_>) -> bool {
    let is_from_hook_call = comparison
        .source()
        .is_some_and(|source| source.hook_call.is_some());
    context.is_tapped() || context.meta.setup.stand_in.is_some() || is_from_hook_call
}

/// Returns other observations from the run that help to tell why something was lost: the agent's
/// stderr if it never called a hook, the log's permissions if Beacon was given something and did
/// not log it, and otherwise whether telemetry could be delivered. Returns nothing for a rule that
/// is not about missing events.
fn diagnostic_evidence(
    context: &JudgeContext<'_>,
    category: FailureCategory,
) -> Vec<EvidenceCitation> {
    match (category.rule, category.hop) {
        (JudgeRule::Hooks, EvidenceHop::DidToSent) => context.evidence.stderr_tail.clone(),
        (JudgeRule::Hooks, _) | (JudgeRule::Present, EvidenceHop::SentToLogged) => {
            log_access_evidence(context)
        }
        (JudgeRule::Sent | JudgeRule::Present, _) => delivery_evidence(context),
        _ => Vec::new(),
    }
}

/// Returns the mode, owner and size of the log and its folder, which may explain a failed write.
fn log_access_evidence(context: &JudgeContext<'_>) -> Vec<EvidenceCitation> {
    let entries = context.meta.guest.log_access.iter();
    entries
        .map(|entry| EvidenceCitation::from_note(format!("after the session: {entry}")))
        .collect()
}

/// Returns what is known about whether the agent's telemetry could reach the collector, which is
/// the server that turns it into log events.
fn delivery_evidence(context: &JudgeContext<'_>) -> Vec<EvidenceCitation> {
    let agent_stderr = &context.evidence.stderr_tail;
    let mut evidence = agent_stderr.clone();

    for address in &context.meta.tap.refused {
        let note = format!("a connection to {address} failed, because nothing was listening there");
        evidence.push(EvidenceCitation::from_note(note));
    }
    if context.meta.conduct.collector_died == ObservedFlag::No {
        let note = "the collector was running for the whole session";
        evidence.push(EvidenceCitation::from_note(note));
    }
    if agent_stderr.is_empty() {
        let note = format!(
            "{} printed nothing on stderr",
            context.evidence.agent_display_name
        );
        evidence.push(EvidenceCitation::from_note(note));
    }
    evidence
}
