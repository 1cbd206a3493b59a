//! Splits a group of observations by something that a mapping can test, such as the kind of event.

use std::collections::{BTreeMap, BTreeSet};

use super::row::MappingRowScope;
use crate::analysis::judge::observation::ConventionObservation;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::mapping::{EventKindSet, HOOK_KINDS, SENT_KINDS};

/// A way of splitting a group of observations.
#[derive(Clone, Debug, PartialEq)]
pub enum SplitCriterion {
    /// By whether the collector, a hook or the installer wrote the event.
    Writer,
    Kind,
    Condition(ConditionKey),
}

/// Some of the observations, and the scope that selects them.
#[derive(Clone)]
pub struct ScopedGroup<'a> {
    pub scope: MappingRowScope,
    pub observations: Vec<&'a ConventionObservation>,
}

/// Splits a group into parts, each with a narrower scope. A condition that has no value in any
/// observation is left out of the scope.
pub fn split<'a>(group: &ScopedGroup<'a>, criterion: &SplitCriterion) -> Vec<ScopedGroup<'a>> {
    let mut observations_by_part: BTreeMap<
        (Option<EventKindSet>, &str),
        Vec<&ConventionObservation>,
    > = BTreeMap::new();
    for &observation in &group.observations {
        let kind = observation.scope.kind;
        let part = match criterion {
            SplitCriterion::Writer => (kind.map(kinds_of_same_writer), ""),
            SplitCriterion::Kind => (kind.map(EventKindSet::one), ""),
            SplitCriterion::Condition(key) => (group.scope.kinds, observation.scope.value_of(key)),
        };
        observations_by_part
            .entry(part)
            .or_default()
            .push(observation);
    }

    let has_values = observations_by_part
        .keys()
        .any(|(_, value)| !value.is_empty());
    let mut parts = Vec::new();
    for ((kinds, value), observations) in observations_by_part {
        let mut scope = MappingRowScope {
            kinds,
            ..group.scope.clone()
        };
        if let SplitCriterion::Condition(key) = criterion
            && has_values
        {
            scope
                .conditions
                .insert(key.clone(), BTreeSet::from([value.to_owned()]));
        }
        parts.push(ScopedGroup {
            scope,
            observations,
        });
    }
    parts
}

/// Returns the kinds whose events the same part of Beacon writes as this one's.
fn kinds_of_same_writer(kind: ReportedEventKind) -> EventKindSet {
    let writers_kinds = [SENT_KINDS, HOOK_KINDS]
        .into_iter()
        .find(|kinds| kinds.contains(kind));
    writers_kinds.unwrap_or(EventKindSet::one(kind))
}
