//! A mapping while it is being worked out, with its conditions as sets of values. In this form,
//! mappings that say the same about different events can be merged.

use std::collections::{BTreeMap, BTreeSet};

use crate::format::scenario::condition::{ConditionKey, exact_pattern};
use crate::format::scenario::mapping::{EventKindSet, MappingItem};

/// The events to which a mapping applies.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MappingRowScope {
    /// The kinds of source, or `None` for a behaviour that has no source.
    pub kinds: Option<EventKindSet>,
    /// The values that each condition may have.
    pub conditions: BTreeMap<ConditionKey, BTreeSet<String>>,
}

impl MappingRowScope {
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

/// Merges the rows that say the same, and sorts them. A row with more conditions comes later, so
/// that an exception takes precedence over its rule.
pub fn merge_rows(mut rows: Vec<MappingRow>) -> Vec<MappingRow> {
    loop {
        rows.sort_by_key(|row| (row.scope.conditions.len(), row.scope.clone()));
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
