//! What the comparisons of one finding have in common, from which a gap can be drafted.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::RuleComparison;
use super::context::JudgeContext;
use super::rule_table::rule_spec;
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;

/// A gap that needed more would be no narrow one.
const MOST_VALUES: usize = 12;

/// The values that each fact had.
pub type GapFactValues = BTreeMap<&'static str, BTreeSet<String>>;

/// The makings of a gap that would excuse one finding.
#[derive(Clone, Debug)]
pub struct GapDraft {
    pub rule: JudgeRule,
    pub hop: EvidenceHop,
    pub when: GapFactValues,
    pub excuses: GapFactValues,
}

impl GapDraft {
    pub(super) fn for_comparison(comparison: &RuleComparison<'_>) -> Self {
        Self {
            rule: comparison.rule,
            hop: comparison.hop,
            when: GapFactValues::new(),
            excuses: GapFactValues::new(),
        }
    }

    /// Widens the draft to cover one more failed comparison of its rule.
    pub(super) fn add_comparison(
        &mut self,
        context: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let mut situation = vec![
            ConditionKey::Agent,
            ConditionKey::Kind,
            ConditionKey::Record,
            ConditionKey::Tool,
            ConditionKey::Field,
        ];
        if !rule_spec(self.rule).has_hop || self.hop == EvidenceHop::LoggedToForwarded {
            situation.push(ConditionKey::Subject);
        }

        let fault: &[ConditionKey] = if self.hop == EvidenceHop::DidToSent {
            situation.extend([ConditionKey::AgentVersion, ConditionKey::Via]);
            &[ConditionKey::Sent]
        } else {
            &[ConditionKey::CopyOf, ConditionKey::Logged]
        };
        add_fact_values(&mut self.when, &situation, context, comparison);
        add_fact_values(&mut self.excuses, fault, context, comparison);
    }

    /// Widens the draft to cover one more failure of its named check. The draft names the scenario,
    /// because the same check passing in another scenario would not show that the fault is fixed.
    pub(super) fn add_named_check(
        &mut self,
        context: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let situation = [
            ConditionKey::Agent,
            ConditionKey::Scenario,
            ConditionKey::Subject,
            ConditionKey::Did,
        ];
        add_fact_values(&mut self.when, &situation, context, comparison);
        add_fact_values(
            &mut self.excuses,
            &[ConditionKey::Logged],
            context,
            comparison,
        );
    }
}

/// Adds the value that each of the facts has in this comparison. A missing value counts as empty.
fn add_fact_values(
    values: &mut GapFactValues,
    facts: &[ConditionKey],
    context: &JudgeContext<'_>,
    comparison: &RuleComparison<'_>,
) {
    for fact in facts {
        let value = context.fact(fact).or_else(|| comparison.fact(fact));
        let known_values = values.entry(fact.into()).or_default();
        if known_values.len() < MOST_VALUES {
            known_values.insert(value.unwrap_or_default().into_owned());
        }
    }
}
