//! Recognises a new field whose values are unique in each run, or increase in each session.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::row::{MappingRow, MappingRowScope};
use crate::analysis::judge::is_increase;
use crate::analysis::judge::observation::{
    ConventionObservation, ConventionSubject, ObservedFieldValue, ObservedForm,
};
use crate::format::scenario::mapping::{
    EventKindSet, HOOK_KINDS, MappingItem, SENT_KINDS, SeriesRule,
};

/// How many values some run must have before a rule counts as more than chance.
const MIN_VALUES_IN_A_RUN: usize = 5;

/// Returns a mapping for each rule that the field follows: on all of `scope` if it can, and
/// otherwise on the events of the collector or of the hooks.
pub fn learn_series_rules(
    subject: &ConventionSubject,
    observations_by_run: &[&[ConventionObservation]],
    scope: &MappingRowScope,
) -> Vec<MappingRow> {
    let (ConventionSubject::Field(path), Some(all_kinds)) = (subject, scope.kinds) else {
        return Vec::new();
    };
    // Hashes and sizes are often all different too, but by chance.
    let is_an_id = path.to_lowercase().ends_with("id");

    let mut rows = Vec::new();
    for rule in [SeriesRule::Unique, SeriesRule::Increasing] {
        if rule == SeriesRule::Unique && !is_an_id {
            continue;
        }
        let is_followed =
            |kinds: &EventKindSet| is_rule_followed(rule, *kinds, observations_by_run);
        let mut kind_sets = vec![all_kinds];
        if !is_followed(&all_kinds) {
            kind_sets = [SENT_KINDS, HOOK_KINDS]
                .into_iter()
                .filter(is_followed)
                .collect();
        }
        for kinds in kind_sets {
            rows.push(MappingRow {
                scope: MappingRowScope {
                    kinds: Some(kinds),
                    ..scope.clone()
                },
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

fn is_rule_followed(
    rule: SeriesRule,
    kinds: EventKindSet,
    observations_by_run: &[&[ConventionObservation]],
) -> bool {
    let mut has_enough_values = false;
    for observations in observations_by_run {
        let mut values = Vec::new();
        for observation in *observations {
            // Whether a copy of a fact repeats is up to the agent, and not to Beacon.
            let is_copy = observation
                .forms
                .iter()
                .any(|form| matches!(form, ObservedForm::Fact(_)));
            if is_copy && rule == SeriesRule::Unique {
                return false;
            }
            if observation
                .scope
                .kind
                .is_some_and(|kind| kinds.contains(kind))
            {
                values.extend(&observation.logged);
            }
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
