//! Recognises a new field whose values are unique in each run, or increase in each session.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::row::{MappingRow, MappingRowScope};
use super::split::{ScopedGroup, SplitCriterion, split};
use crate::analysis::judge::is_increase;
use crate::analysis::judge::observation::{
    ConventionObservation, ConventionSubject, ObservedFieldValue, ObservedForm,
};
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::mapping::{MappingItem, SeriesRule};

/// How many values some run must have before a rule counts as more than chance.
const MIN_VALUES_IN_A_RUN: usize = 5;

/// Returns a mapping for each rule that the field follows: on all of `scope` if it can, and
/// otherwise on those parts of it where it does.
pub fn learn_series_rules(
    subject: &ConventionSubject,
    observations_by_run: &[&[ConventionObservation]],
    scope: &MappingRowScope,
) -> Vec<MappingRow> {
    let ConventionSubject::Field(path) = subject else {
        return Vec::new();
    };
    // Hashes and sizes are often all different too, but by chance.
    let is_an_id = path.to_lowercase().ends_with("id");

    let mut rows = Vec::new();
    for rule in [SeriesRule::Unique, SeriesRule::Increasing] {
        if rule == SeriesRule::Unique && !is_an_id {
            continue;
        }
        for scope in find_following_scopes(rule, scope, observations_by_run) {
            rows.push(MappingRow {
                scope,
                statement: MappingItem {
                    field: Some(path.clone()),
                    unique: rule == SeriesRule::Unique,
                    increasing: rule == SeriesRule::Increasing,
                    ..MappingItem::default()
                },
            });
        }
    }
    rows
}

/// Returns the widest parts of `scope` in which the values follow the rule. Two reports of one
/// thing may share an id, so the events of each writer are tried apart, and then of each agent.
fn find_following_scopes(
    rule: SeriesRule,
    scope: &MappingRowScope,
    observations_by_run: &[&[ConventionObservation]],
) -> Vec<MappingRowScope> {
    let splits = [
        SplitCriterion::Writer,
        SplitCriterion::Condition(ConditionKey::Route),
        SplitCriterion::Condition(ConditionKey::Agent),
    ];
    let mut following_scopes = Vec::new();
    let mut groups = vec![ScopedGroup {
        scope: scope.clone(),
        observations: observations_by_run.iter().copied().flatten().collect(),
    }];
    for criterion in splits.iter().map(Some).chain([None]) {
        for group in std::mem::take(&mut groups) {
            if is_rule_followed(rule, &group.scope, observations_by_run) {
                following_scopes.push(group.scope);
            } else if let Some(criterion) = criterion {
                groups.extend(split(&group, criterion));
            }
        }
    }
    following_scopes
}

fn is_rule_followed(
    rule: SeriesRule,
    scope: &MappingRowScope,
    observations_by_run: &[&[ConventionObservation]],
) -> bool {
    let mut has_enough_values = false;
    for observations in observations_by_run {
        let mut values = Vec::new();
        for observation in *observations {
            if !scope.covers(&observation.scope) {
                continue;
            }
            // Whether a copy repeats is up to the agent, and not to Beacon.
            let mut forms = observation.forms.iter();
            if rule == SeriesRule::Unique && forms.any(ObservedForm::is_copy) {
                return false;
            }
            values.extend(&observation.logged);
        }
        values.sort_by_key(|logged| logged.line);
        has_enough_values |= values.len() >= MIN_VALUES_IN_A_RUN;

        let is_followed = match rule {
            SeriesRule::Unique => are_unique(&values),
            SeriesRule::Increasing => are_increasing(&values),
        };
        if !is_followed {
            return false;
        }
    }
    has_enough_values
}

fn are_unique(values: &[&ObservedFieldValue]) -> bool {
    let distinct_values: BTreeSet<String> = values
        .iter()
        .map(|logged| logged.value.to_string())
        .collect();
    distinct_values.len() == values.len()
}

fn are_increasing(values: &[&ObservedFieldValue]) -> bool {
    let mut previous_by_session: BTreeMap<&str, &Value> = BTreeMap::new();
    for logged in values {
        let previous = previous_by_session.insert(&logged.session, &logged.value);
        let is_greater = previous
            .is_none_or(|previous| is_increase(&previous.to_string(), &logged.value.to_string()));
        if !logged.value.is_number() || !is_greater {
            return false;
        }
    }
    true
}
