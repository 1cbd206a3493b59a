//! Changes in what the fields hold, and in the tokens and cost that they add up to.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::events::varies_with_timing;
use super::profile::CountsByName;
use crate::analysis::judge::clip_around_difference;
use crate::base::text::pluralize;
use crate::format::record::UsageMeasure;
use crate::format::record::usage::{format_amount, is_same_amount};

/// The values that one side has more often than the other, with how much more often.
fn surplus<'a>(
    own: &'a CountsByName,
    other: &CountsByName,
    ignore_counts: bool,
) -> Vec<(&'a str, u64)> {
    let more = |(value, times): (&'a String, &u64)| match other.get(value) {
        Some(_) if ignore_counts => None,
        there => Some((
            value.as_str(),
            times
                .checked_sub(there.copied().unwrap_or(0))
                .filter(|more| *more > 0)?,
        )),
    };
    own.iter().filter_map(more).collect()
}

pub fn usage(changes: &mut DiffChangeCollector<'_>) {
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

/// Whether a value is right is for the judge to say, so these changes have no direction.
pub fn values(changes: &mut DiffChangeCollector<'_>) {
    let (before, after, none) = (changes.before, changes.after, CountsByName::new());
    let keys: BTreeSet<&(String, String)> =
        before.values.keys().chain(after.values.keys()).collect();
    for key @ (action, field) in keys {
        let [old, new] = [before, after].map(|run| run.values.get(key).unwrap_or(&none));
        let (gone, come) = (
            surplus(old, new, varies_with_timing(action)),
            surplus(new, old, varies_with_timing(action)),
        );
        // Lost events and emptied fields have changes of their own, except inside `raw`.
        let is_only_here =
            field.starts_with("raw.") && before.actions.get(action) == after.actions.get(action);
        let has_raw = [before, after].iter().all(|run| {
            run.fields
                .get(action)
                .is_some_and(|fields| fields.contains_key("raw"))
        });
        if (gone.is_empty() || come.is_empty()) && !(is_only_here && has_raw) {
            continue;
        }
        for index in 0..gone.len().max(come.len()) {
            // Many values may have become one.
            let [was, is] = [&gone, &come]
                .map(|side| side.get(index).or(side.first().filter(|_| side.len() == 1)));
            let events = [was, is]
                .into_iter()
                .flatten()
                .map(|(_, times)| *times)
                .min()
                .unwrap_or(0);
            let shown = clip_around_difference([was, is].map(|side| side.map(|(value, _)| *value)));
            let shown = shown
                .map(|value| value.map_or("missing".to_owned(), |value| format!("\"{value}\"")));
            changes.add(
                ChangeDirection::Neutral,
                ChangeTopic::Value,
                format!(
                    "{field} on {action} ({})",
                    pluralize(events as usize, "event")
                ),
                shown,
            );
        }
    }
}
