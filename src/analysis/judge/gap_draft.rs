//! What the comparisons of one finding have in common, from which a gap can be drafted.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::RuleComparison;
use super::context::JudgeContext;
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

    pub(super) fn add_comparison(
        &mut self,
        case: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let is_agents = self.hop == EvidenceHop::DidToSent;
        let situation = [
            ConditionKey::Agent,
            ConditionKey::Kind,
            ConditionKey::Record,
            ConditionKey::Tool,
            ConditionKey::Field,
        ];
        let is_told_by_subject =
            self.rule.has_no_hop() || self.hop == EvidenceHop::LoggedToForwarded;
        let situation = situation
            .into_iter()
            .chain(is_told_by_subject.then_some(ConditionKey::Subject));
        let when = situation.chain(
            [ConditionKey::AgentVersion, ConditionKey::Via]
                .into_iter()
                .filter(|_| is_agents),
        );
        let excuses = if is_agents {
            vec![ConditionKey::Sent]
        } else {
            vec![ConditionKey::CopyOf, ConditionKey::Logged]
        };
        for (values, facts) in [
            (&mut self.when, when.collect()),
            (&mut self.excuses, excuses),
        ] {
            for fact in facts {
                let value = case
                    .fact(&fact)
                    .or_else(|| comparison.fact(&fact))
                    .unwrap_or_default()
                    .into_owned();
                let seen = values.entry((&fact).into()).or_default();
                seen.extend((seen.len() < MOST_VALUES).then_some(value));
            }
        }
    }
}
