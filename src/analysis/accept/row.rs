//! A mapping while it is being worked out, with its conditions as sets of values. In this form,
//! mappings that say the same about different events can be merged.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::description::ObservationGroup;
use crate::analysis::judge::observation::ObservationScope;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::condition::{ConditionKey, exact_pattern};
use crate::format::scenario::mapping::{CALL_KINDS, EventKindSet, MappingItem};

/// The events to which a mapping applies.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MappingRowScope {
    /// The kinds of source, or `None` for a behaviour that has no source.
    pub kinds: Option<EventKindSet>,
    /// The values that each condition may have.
    pub conditions: BTreeMap<ConditionKey, BTreeSet<String>>,
}

impl MappingRowScope {
    pub fn covers(&self, scope: &ObservationScope) -> bool {
        let kinds = self.kinds.zip(scope.kind);
        let mut conditions = self.conditions.iter();
        kinds.is_none_or(|(kinds, kind)| kinds.contains(kind))
            && conditions.all(|(key, values)| values.contains(scope.value_of(key)))
    }

    /// Removes each condition that excludes no observation, if that shows it not to matter. A
    /// condition with one value stays, since the runs have not shown what happens without it.
    fn drop_needless_conditions(&mut self, observations: &ObservationGroup<'_>) {
        let count_covered = |scope: &Self| {
            let observations = observations.iter();
            observations
                .filter(|seen| scope.covers(&seen.scope))
                .count()
        };
        let covered_count = count_covered(self);
        for (key, values) in self.conditions.clone().iter().rev() {
            let is_implied = match key {
                ConditionKey::Action => !self.has_kind_with_many_actions(),
                ConditionKey::Route => values.contains(""),
                _ => false,
            };
            let mut wider = self.clone();
            wider.conditions.remove(key);
            if (values.len() > 1 || is_implied) && count_covered(&wider) == covered_count {
                *self = wider;
            }
        }
    }

    /// Whether the scope has a kind of event whose action depends on the tool or on the record.
    fn has_kind_with_many_actions(&self) -> bool {
        let varied_kinds = CALL_KINDS
            .union(EventKindSet::one(ReportedEventKind::Repeat))
            .union(EventKindSet::one(ReportedEventKind::Activity));
        self.kinds.is_none_or(|kinds| kinds.overlaps(varied_kinds))
    }

    /// Returns the scope that covers exactly both, if they differ in one respect at most.
    fn union(&self, other: &Self) -> Option<Self> {
        if !self.conditions.keys().eq(other.conditions.keys()) {
            return None;
        }
        let mut union = self.clone();
        let mut difference_count = 0;
        if self.kinds != other.kinds {
            union.kinds = Some(self.kinds?.union(other.kinds?));
            difference_count += 1;
        }
        for (values, other_values) in union.conditions.values_mut().zip(other.conditions.values()) {
            if values != other_values {
                values.extend(other_values.iter().cloned());
                difference_count += 1;
            }
        }
        (difference_count <= 1).then_some(union)
    }
}

/// What a mapping says, and where.
#[derive(Clone, Debug)]
pub struct MappingRow {
    pub scope: MappingRowScope,
    /// The mapping without its kinds and conditions.
    pub statement: MappingItem,
}

impl MappingRow {
    pub fn into_item(self) -> MappingItem {
        let mut item = self.statement;
        item.kinds = self
            .scope
            .kinds
            .map(EventKindSet::to_names)
            .unwrap_or_default();
        for (key, values) in &self.scope.conditions {
            let pattern = exact_pattern(values.iter().map(String::as_str));
            item.when.insert(<&str>::from(key).to_owned(), pattern);
        }
        item
    }
}

/// Returns fewer and shorter rows that say the same about the observations.
pub fn simplify_rows(
    mut rows: Vec<MappingRow>,
    observations: &ObservationGroup<'_>,
) -> Vec<MappingRow> {
    loop {
        let earlier_scopes: Vec<MappingRowScope> =
            rows.iter().map(|row| row.scope.clone()).collect();
        for row in &mut rows {
            row.scope.drop_needless_conditions(observations);
        }
        rows = merge_rows(rows);
        if rows.iter().map(|row| &row.scope).eq(&earlier_scopes) {
            return rows;
        }
    }
}

/// Merges the rows that say the same, and sorts them. A row with more conditions or fewer kinds
/// comes later, so that an exception takes precedence over its rule.
fn merge_rows(mut rows: Vec<MappingRow>) -> Vec<MappingRow> {
    loop {
        rows.sort_by_key(|row| {
            let kind_count = row.scope.kinds.map(EventKindSet::count);
            (
                row.scope.conditions.len(),
                Reverse(kind_count),
                row.scope.clone(),
            )
        });
        let row_count = rows.len();
        let mut merged_rows: Vec<MappingRow> = Vec::new();
        'rows: for row in rows {
            for merged in &mut merged_rows {
                if merged.statement == row.statement
                    && let Some(scope) = merged.scope.union(&row.scope)
                {
                    merged.scope = scope;
                    continue 'rows;
                }
            }
            merged_rows.push(row);
        }

        rows = merged_rows;
        if rows.len() == row_count {
            return rows;
        }
    }
}
