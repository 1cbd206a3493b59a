//! Compares two runs by the values in the fields of Beacon's log, and by their totals of tokens and
//! cost.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::events::varies_with_timing;
use super::profile::CountsByName;
use crate::analysis::judge::clip_around_difference;
use crate::base::text::pluralize;
use crate::format::record::UsageMeasure;
use crate::format::record::usage::{format_amount, is_same_amount};

/// Returns each value that occurs more often in `counts` than in `other_counts`, and how many times
/// more. With `ignore_counts`, returns only the values that `other_counts` lacks altogether.
fn surplus_values<'a>(
    counts: &'a CountsByName,
    other_counts: &CountsByName,
    ignore_counts: bool,
) -> Vec<(&'a str, u64)> {
    let excess = |(value, count): (&'a String, &u64)| match other_counts.get(value) {
        Some(_) if ignore_counts => None,
        other_count => Some((
            value.as_str(),
            count
                .checked_sub(other_count.copied().unwrap_or(0))
                .filter(|excess| *excess > 0)?,
        )),
    };
    counts.iter().filter_map(excess).collect()
}

/// Adds a neutral change for each total of tokens or cost that differs. Adds nothing unless both
/// runs have a log.
pub fn compare_usage_totals(changes: &mut DiffChangeCollector<'_>) {
    let (before, after) = (changes.before, changes.after);
    let actions: BTreeSet<&String> = before
        .usage
        .keys()
        .chain(after.usage.keys())
        .filter(|_| before.has_log && after.has_log)
        .collect();
    for (action, measure) in actions
        .into_iter()
        .flat_map(|action| UsageMeasure::iter().map(move |measure| (action, measure)))
    {
        let totals = [before, after].map(|run| {
            run.usage
                .get(action)
                .and_then(|usage| usage.get(measure))
                .unwrap_or(0.0)
        });
        if !is_same_amount(totals[0], totals[1]) {
            changes.add(
                ChangeDirection::Neutral,
                ChangeTopic::Usage,
                format!("{measure} on {action}"),
                totals.map(format_amount),
            );
        }
    }
}

/// Adds a change for each value of a field that was replaced by another. These changes are neutral,
/// because a comparison of two logs cannot tell which value is right.
pub fn compare_field_values(changes: &mut DiffChangeCollector<'_>) {
    let (before, after, no_values) = (changes.before, changes.after, CountsByName::new());
    let keys: BTreeSet<&(String, String)> =
        before.values.keys().chain(after.values.keys()).collect();
    for key @ (action, field) in keys {
        let [old, new] = [before, after].map(|run| run.values.get(key).unwrap_or(&no_values));
        let (removed, added) = (
            surplus_values(old, new, varies_with_timing(action)),
            surplus_values(new, old, varies_with_timing(action)),
        );
        // A value that only disappears or only appears is normally skipped, because the `events`
        // module reports lost events and emptied fields. That module does not look inside `raw`,
        // Beacon's copy of the agent's telemetry, so such values are reported here.
        let is_reported_nowhere_else =
            field.starts_with("raw.") && before.actions.get(action) == after.actions.get(action);
        let has_raw = [before, after].iter().all(|run| {
            run.fields
                .get(action)
                .is_some_and(|fields| fields.contains_key("raw"))
        });
        if (removed.is_empty() || added.is_empty()) && !(is_reported_nowhere_else && has_raw) {
            continue;
        }
        for index in 0..removed.len().max(added.len()) {
            // Old and new values are paired by position. If one side has a single value, it is
            // paired with each value of the other side, as when `a` and `b` both became `c`.
            let [old_value, new_value] = [&removed, &added]
                .map(|side| side.get(index).or(side.first().filter(|_| side.len() == 1)));
            let event_count = [old_value, new_value]
                .into_iter()
                .flatten()
                .map(|(_, count)| *count)
                .min()
                .unwrap_or(0);
            let shown = clip_around_difference(
                [old_value, new_value].map(|side| side.map(|(value, _)| *value)),
            );
            let shown = shown
                .map(|value| value.map_or("missing".to_owned(), |value| format!("\"{value}\"")));
            changes.add(
                ChangeDirection::Neutral,
                ChangeTopic::Value,
                format!(
                    "{field} on {action} ({})",
                    pluralize(event_count as usize, "event")
                ),
                shown,
            );
        }
    }
}
