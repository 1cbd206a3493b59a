//! What the comparisons of one finding have in common, from which a gap can be drafted.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::comparison::Comparison;
use crate::format::record::Hop;
use crate::format::scenario::Rule;
use crate::format::scenario::condition::Fact;

/// A gap that needed more would be no narrow one.
const MOST_VALUES: usize = 12;

/// The values that each fact had.
pub type Values = BTreeMap<&'static str, BTreeSet<String>>;

/// The makings of a gap that would excuse one finding.
#[derive(Clone, Debug)]
pub struct GapDraft {
    pub rule: Rule,
    pub hop: Hop,
    pub when: Values,
    pub excuses: Values,
}

impl GapDraft {
    pub(super) fn of(comparison: &Comparison<'_>) -> Self {
        Self {
            rule: comparison.rule,
            hop: comparison.hop,
            when: Values::new(),
            excuses: Values::new(),
        }
    }

    pub(super) fn add(&mut self, case: &Case<'_>, comparison: &Comparison<'_>) {
        let is_agents = self.hop == Hop::DidToSent;
        let situation = [
            Fact::Agent,
            Fact::Kind,
            Fact::Record,
            Fact::Tool,
            Fact::Field,
        ];
        let is_told_by_subject = self.rule.has_no_hop() || self.hop == Hop::LoggedToForwarded;
        let situation = situation
            .into_iter()
            .chain(is_told_by_subject.then_some(Fact::Subject));
        let when = situation.chain(
            [Fact::AgentVersion, Fact::Via]
                .into_iter()
                .filter(|_| is_agents),
        );
        let excuses = if is_agents {
            vec![Fact::Sent]
        } else {
            vec![Fact::CopyOf, Fact::Logged]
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
