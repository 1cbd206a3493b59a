//! Compares two runs by how many events Beacon logged with each action, harness and field. An
//! action is the type of an event, such as `command.executed`. A harness is Beacon's word for an
//! agent.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::profile::{ANY_ACTION, CountsByName};
use crate::base::text::pluralize;
use crate::format::scenario::mapping::{ActionMeaning, MappingSet};

/// Returns each name whose count differs, with its counts as `[before, after]`.
fn differing_counts<'a>(
    before: &'a CountsByName,
    after: &'a CountsByName,
) -> impl Iterator<Item = (&'a str, [u64; 2])> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let counts = move |name: &'a String| {
        (
            name.as_str(),
            [before, after].map(|counts| counts.get(name).copied().unwrap_or(0)),
        )
    };
    names
        .into_iter()
        .map(counts)
        .filter(|(_, [before, after])| before != after)
}

/// Returns the direction of a change of count, given as `[before, after]`. A fall to zero is a
/// regression, a rise from zero is an improvement, and anything else is neutral.
fn direction_of(counts: [u64; 2]) -> ChangeDirection {
    match counts {
        [_, 0] => ChangeDirection::Regression,
        [0, _] => ChangeDirection::Improvement,
        _ => ChangeDirection::Neutral,
    }
}

/// Whether the number of events with this action depends on when the agent happened to send its
/// metrics.
pub fn varies_with_timing(action: &str) -> bool {
    matches!(action, "token.usage" | "cost.usage" | "metric.observed")
}

/// Whether an action is generic or unknown, so that Beacon's threat rules can do little with it.
fn is_vague(action: &str) -> bool {
    matches!(
        MappingSet::shipped().meaning_of(action),
        None | Some(ActionMeaning::Call | ActionMeaning::Note)
    )
}

/// Adds the changes in how events are classified, and in the counts of actions, harnesses and
/// fields.
pub(super) fn compare(changes: &mut DiffChangeCollector<'_>) {
    let (before, after) = (changes.before, changes.after);
    let format_counts = |counts: [u64; 2]| counts.map(|count| count.to_string());
    let moves = count_reclassified_events(changes);
    // These are the earlier counts, with each reclassified event counted under its new action.
    let mut expected_counts = before.actions.clone();
    for ((from, to), moved) in &moves {
        expected_counts
            .entry((*from).to_owned())
            .and_modify(|count| *count -= moved);
        *expected_counts.entry((*to).to_owned()).or_default() += moved;
        let direction = match (is_vague(from), is_vague(to)) {
            (false, true) => ChangeDirection::Regression,
            (true, false) => ChangeDirection::Improvement,
            _ => ChangeDirection::Neutral,
        };
        changes.add(
            direction,
            ChangeTopic::Reclassified,
            pluralize(*moved as usize, "event"),
            [from, to].map(ToString::to_string),
        );
        if !after.actions.contains_key(*from) {
            compare_populated_fields(changes, from, to);
        }
    }
    for (action, counts) in differing_counts(&expected_counts, &after.actions) {
        if counts.contains(&0) || !varies_with_timing(action) {
            changes.add(
                direction_of(counts),
                ChangeTopic::Action,
                action,
                format_counts(counts),
            );
        }
    }
    for (harness, counts) in differing_counts(&before.harnesses, &after.harnesses)
        .filter(|(_, counts)| counts.contains(&0))
    {
        changes.add(
            direction_of(counts),
            ChangeTopic::Harness,
            harness,
            format_counts(counts),
        );
    }
    if before.has_log && after.has_log {
        before
            .fields
            .keys()
            .for_each(|action| compare_populated_fields(changes, action, action));
    } else {
        // Without both logs, only the totals saved in each run's `fingerprint.json` can be
        // compared.
        for (field, counts) in
            differing_counts(&before.tracked_field_counts, &after.tracked_field_counts)
        {
            changes.add(
                direction_of(counts),
                ChangeTopic::Field,
                format!("{field} on {ANY_ACTION}"),
                format_counts(counts),
            );
        }
    }
}

/// Counts the reclassified events: those that have the same message and tool name in both runs, but
/// a different action. The key is `(old action, new action)`.
fn count_reclassified_events<'p>(
    changes: &DiffChangeCollector<'p>,
) -> BTreeMap<(&'p str, &'p str), u64> {
    let (before, after) = (changes.before, changes.after);
    let mut moves = BTreeMap::new();
    for (old, new) in before
        .actions_by_message_and_tool
        .iter()
        .filter_map(|(label, old)| Some((old, after.actions_by_message_and_tool.get(label)?)))
    {
        // Events that one action lost are matched with events that another gained, until either
        // side runs out.
        let (mut lost, mut gained): (Vec<_>, Vec<_>) =
            differing_counts(old, new).partition(|(_, [before, after])| before > after);
        for (from, [from_before, from_after]) in &mut lost {
            for (to, [to_before, to_after]) in &mut gained {
                let moved = (*from_before - *from_after).min(*to_after - *to_before);
                (*from_before, *to_before) = (*from_before - moved, *to_before + moved);
                *moves.entry((*from, *to)).or_default() += moved;
            }
        }
    }
    moves.retain(|_, moved| *moved > 0);
    moves
}

/// Compares which fields are populated in the earlier run's events with `old_action` and the later
/// run's events with `new_action`.
fn compare_populated_fields(
    changes: &mut DiffChangeCollector<'_>,
    old_action: &str,
    new_action: &str,
) {
    let (before, after) = (changes.before, changes.after);
    let (Some(old), Some(new)) = (before.fields.get(old_action), after.fields.get(new_action))
    else {
        return;
    };
    let totals = [
        before.actions.get(old_action),
        after.actions.get(new_action),
    ]
    .map(|count| count.copied().unwrap_or(0));
    let are_counts_comparable = totals[0] == totals[1] && !varies_with_timing(new_action);
    for (field, counts) in differing_counts(old, new)
        .filter(|(_, counts)| are_counts_comparable || counts.contains(&0))
    {
        // A field that the new action already had in the earlier run is not a gain.
        if old_action == new_action || counts[1] == 0 || !before.fields.contains_key(new_action) {
            let shown = [0, 1].map(|side| format!("{} of {}", counts[side], totals[side]));
            changes.add(
                direction_of(counts),
                ChangeTopic::Field,
                format!("{field} on {new_action}"),
                shown,
            );
        }
    }
}
