//! Collects the values of the failed comparisons behind one finding (a failure that the verdict
//! reports).
//!
//! The `gaps --draft` command turns the result into a known gap file, which describes a confirmed
//! fault so that the fault stops failing runs.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::RuleComparison;
use super::context::JudgeContext;
use super::rule_table::rule_spec;
use crate::format::record::EvidenceHop;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;

/// The most distinct values that are collected for one condition. A gap that needed more would not
/// be describing one narrow fault.
const MAX_VALUES_PER_CONDITION: usize = 12;

/// For each condition name, such as `tool`, the values that it had in the failed comparisons.
pub type GapConditionValues = BTreeMap<&'static str, BTreeSet<String>>;

/// The contents of a known gap that would excuse one finding.
#[derive(Clone, Debug)]
pub struct GapDraft {
    pub rule: JudgeRule,
    pub hop: EvidenceHop,
    /// The values that describe the situation in which the failures occurred.
    pub when: GapConditionValues,
    /// The values that describe what the failures looked like.
    pub excuses: GapConditionValues,
}

impl GapDraft {
    /// Creates a draft with no values yet. It takes the comparison's rule and its hop, which says
    /// what was compared with what, such as sent → logged.
    pub(super) fn for_comparison(comparison: &RuleComparison<'_>) -> Self {
        Self {
            rule: comparison.rule,
            hop: comparison.hop,
            when: GapConditionValues::new(),
            excuses: GapConditionValues::new(),
        }
    }

    /// Widens the draft to cover one more failed comparison of its rule.
    pub(super) fn add_comparison(
        &mut self,
        context: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let mut when_keys = vec![
            ConditionKey::Agent,
            ConditionKey::Kind,
            ConditionKey::Record,
            ConditionKey::Tool,
            ConditionKey::Field,
        ];
        // These comparisons are not about a prompt or a tool call. Their subject, such as "the
        // uninstall", identifies them instead.
        if !rule_spec(self.rule).has_hop || self.hop == EvidenceHop::LoggedToForwarded {
            when_keys.push(ConditionKey::Subject);
        }

        // A fault in what was sent is the agent's, and its gap must name the agent's version.
        let is_agent_fault = self.hop == EvidenceHop::DidToSent;
        if is_agent_fault {
            // `Via` is the collection mode, such as a system install, which affects what is sent.
            when_keys.extend([ConditionKey::AgentVersion, ConditionKey::Via]);
        }
        let excuses_keys: &[ConditionKey] = if is_agent_fault {
            &[ConditionKey::Sent]
        } else {
            &[ConditionKey::CopyOf, ConditionKey::Logged]
        };

        add_condition_values(&mut self.when, &when_keys, context, comparison);
        add_condition_values(&mut self.excuses, excuses_keys, context, comparison);
    }

    /// Widens the draft to cover one more failure of a named check, which is a check with a finding
    /// of its own, such as `uninstall.service_removed`. The draft names the scenario, because the
    /// same check passing in another scenario would not show that the fault is fixed.
    pub(super) fn add_named_check(
        &mut self,
        context: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let when_keys = [
            ConditionKey::Agent,
            ConditionKey::Scenario,
            ConditionKey::Subject,
            ConditionKey::Did,
        ];
        let excuses_keys = [ConditionKey::Logged];
        add_condition_values(&mut self.when, &when_keys, context, comparison);
        add_condition_values(&mut self.excuses, &excuses_keys, context, comparison);
    }
}

/// Adds the value that each of the keys has in this comparison. A missing value counts as empty. A
/// key that already has [`MAX_VALUES_PER_CONDITION`] values gets no more.
fn add_condition_values(
    values_by_name: &mut GapConditionValues,
    keys: &[ConditionKey],
    context: &JudgeContext<'_>,
    comparison: &RuleComparison<'_>,
) {
    for key in keys {
        let values = values_by_name.entry(key.into()).or_default();
        if values.len() < MAX_VALUES_PER_CONDITION {
            let value = context.condition_value_for(comparison, key);
            values.insert(value.unwrap_or_default().into_owned());
        }
    }
}
