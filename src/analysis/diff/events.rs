//! Changes in actions, harnesses and populated fields.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::profile::{ANY_ACTION, CountsByName};
use crate::base::text::pluralize;
use crate::format::record::schema::KNOWN_ACTIONS;

/// Each name whose count differs, with both counts.
fn differences<'a>(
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

fn direction_of(counts: [u64; 2]) -> ChangeDirection {
    match counts {
        [_, 0] => ChangeDirection::Regression,
        [0, _] => ChangeDirection::Improvement,
        _ => ChangeDirection::Neutral,
    }
}

/// How many of these there are depends on when the agent happened to export.
pub fn varies_with_timing(action: &str) -> bool {
    matches!(action, "token.usage" | "cost.usage" | "metric.observed")
}

/// Rules can do little with such an action.
fn is_vague(action: &str) -> bool {
    matches!(
        action,
        "tool.invoked" | "session.activity" | "metric.observed" | "trace.unclassified"
    ) || !KNOWN_ACTIONS.contains(&action)
}

pub(super) fn compare(changes: &mut DiffChangeCollector<'_>) {
    let (before, after) = (changes.before, changes.after);
    let numbers = |counts: [u64; 2]| counts.map(|n| n.to_string());
    let moves = moves(changes);
    // What is left once the moved events are counted under their new action.
    let mut expected = before.actions.clone();
    for ((from, to), moved) in &moves {
        expected
            .entry((*from).to_owned())
            .and_modify(|n| *n -= moved);
        *expected.entry((*to).to_owned()).or_default() += moved;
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
            fields(changes, from, to);
        }
    }
    for (action, counts) in differences(&expected, &after.actions) {
        if counts.contains(&0) || !varies_with_timing(action) {
            changes.add(
                direction_of(counts),
                ChangeTopic::Action,
                action,
                numbers(counts),
            );
        }
    }
    for (harness, counts) in
        differences(&before.harnesses, &after.harnesses).filter(|(_, counts)| counts.contains(&0))
    {
        changes.add(
            direction_of(counts),
            ChangeTopic::Harness,
            harness,
            numbers(counts),
        );
    }
    if before.has_log && after.has_log {
        before
            .fields
            .keys()
            .for_each(|action| fields(changes, action, action));
    } else {
        for (field, counts) in differences(&before.tracked, &after.tracked) {
            changes.add(
                direction_of(counts),
                ChangeTopic::Field,
                format!("{field} on {ANY_ACTION}"),
                numbers(counts),
            );
        }
    }
}

/// How many events went from one action to another while reporting the same thing.
fn moves<'p>(changes: &DiffChangeCollector<'p>) -> BTreeMap<(&'p str, &'p str), u64> {
    let (before, after) = (changes.before, changes.after);
    let mut moves = BTreeMap::new();
    for (old, new) in before
        .labels
        .iter()
        .filter_map(|(label, old)| Some((old, after.labels.get(label)?)))
    {
        let (mut lost, mut gained): (Vec<_>, Vec<_>) =
            differences(old, new).partition(|(_, [before, after])| before > after);
        for (from, [had, has]) in &mut lost {
            for (to, [was, is]) in &mut gained {
                let moved = (*had - *has).min(*is - *was);
                (*had, *was) = (*had - moved, *was + moved);
                *moves.entry((*from, *to)).or_default() += moved;
            }
        }
    }
    moves.retain(|_, moved| *moved > 0);
    moves
}

fn fields(changes: &mut DiffChangeCollector<'_>, old_action: &str, new_action: &str) {
    let (before, after) = (changes.before, changes.after);
    let (Some(old), Some(new)) = (before.fields.get(old_action), after.fields.get(new_action))
    else {
        return;
    };
    let totals = [
        before.actions.get(old_action),
        after.actions.get(new_action),
    ]
    .map(|n| n.copied().unwrap_or(0));
    let comparable = totals[0] == totals[1] && !varies_with_timing(new_action);
    for (field, counts) in
        differences(old, new).filter(|(_, counts)| comparable || counts.contains(&0))
    {
        // Fields that the new action had all along are no gain.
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
