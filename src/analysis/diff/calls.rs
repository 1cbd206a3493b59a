//! Compares the values that Beacon logged for the same tool call in two runs.
//!
//! The input is each run's timeline, made by the judge (the code that checks a saved run). It has a
//! row for each call, with the outcome of comparing each logged field. A call's *subject* is its
//! command or path, and a *stage* is one of its events, such as `tool_result` or `hook before`.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::profile::RunDiffProfile;
use crate::analysis::judge::timeline::{RunTimelineRow, TimelineFieldOutcome};
use crate::analysis::judge::{ComparisonOutcome, clip_around_difference};
use crate::base::text::excerpt;
use crate::format::scenario::JudgeRule;
use crate::store::verdict::VerdictOutcome;

/// Returns `text` with the run's canary replaced by a placeholder. The canary is a random word in
/// each run's commands, so it would make equal calls look different.
fn without_canary(text: &str, run: &RunDiffProfile) -> String {
    run.meta.run.canary.as_ref().map_or_else(
        || text.to_owned(),
        |canary| text.replace(canary, "{{canary}}"),
    )
}

/// Whether the judge compared a field and found it wrong.
fn is_wrong(field_outcome: Option<&TimelineFieldOutcome>) -> bool {
    field_outcome.is_some_and(|field_outcome| field_outcome.outcome != ComparisonOutcome::Passed)
}

/// Pairs the calls of the two runs by tool and subject, in order, and compares each pair.
pub(super) fn compare(changes: &mut DiffChangeCollector<'_>) {
    let (before, after) = (changes.before, changes.after);
    // The timeline truncates long subjects, perhaps in the middle of a canary, which is then not
    // replaced. Only the first 200 characters are therefore compared.
    let pairing_key = |row: &RunTimelineRow, run| {
        (
            row.tool.clone(),
            without_canary(&row.subject, run)
                .chars()
                .take(200)
                .collect::<String>(),
        )
    };
    let mut unpaired_after_rows: HashMap<_, VecDeque<&RunTimelineRow>> = HashMap::new();
    after.timeline_rows.iter().for_each(|row| {
        unpaired_after_rows
            .entry(pairing_key(row, after))
            .or_default()
            .push_back(row)
    });
    for old in &before.timeline_rows {
        if let Some(new) = unpaired_after_rows
            .get_mut(&pairing_key(old, before))
            .and_then(VecDeque::pop_front)
        {
            compare_call_pair(changes, old, new);
        }
    }
}

/// Whether a known gap (an excused fault) occurs only in the later run. True also if either run has
/// no verdict.
fn has_new_gap(changes: &DiffChangeCollector<'_>) -> bool {
    let (Some(old), Some(new)) = (&changes.before.verdict, &changes.after.verdict) else {
        return true;
    };
    new.known_gaps
        .iter()
        .any(|gap| old.known_gaps.iter().all(|earlier| earlier.id != gap.id))
}

/// Adds a change for each field of one call that became wrong, became right or changed its value.
fn compare_call_pair(
    changes: &mut DiffChangeCollector<'_>,
    old: &RunTimelineRow,
    new: &RunTimelineRow,
) {
    // The key is `(stage, rule, field)`, and the value is the outcome in `[earlier, later]` run.
    let mut outcomes_by_field: BTreeMap<
        (&str, JudgeRule, &str),
        [Option<&TimelineFieldOutcome>; 2],
    > = BTreeMap::new();
    for (side, row) in [old, new].into_iter().enumerate() {
        row.field_outcomes.iter().for_each(|field_outcome| {
            outcomes_by_field
                .entry((
                    &field_outcome.stage,
                    field_outcome.rule,
                    &field_outcome.field,
                ))
                .or_default()[side] = Some(field_outcome)
        });
    }
    // These rules check that an event exists at all. The timeline keeps their outcome only if it is
    // not a pass, so having one means that the stage's event is missing.
    let is_presence_rule = |rule: JudgeRule| {
        matches!(
            rule,
            JudgeRule::Sent | JudgeRule::Present | JudgeRule::Hooks
        )
    };
    let is_stage_lost = |stage: &str| {
        outcomes_by_field
            .keys()
            .any(|key| key.0 == stage && is_presence_rule(key.1))
    };
    // An event that one run lacks has no fields to compare.
    for (&(stage, rule, field), &pair) in outcomes_by_field
        .iter()
        .filter(|(key, _)| is_presence_rule(key.1) || !is_stage_lost(key.0))
    {
        let values = [(pair[0], changes.before), (pair[1], changes.after)]
            .map(|(field_outcome, run)| Some(without_canary(field_outcome?.logged.as_ref()?, run)));
        let direction = match pair.map(is_wrong) {
            // The field became wrong, but the run passes with no new gap. Either the user has
            // declared the change intended, or a gap that occurred before excuses it.
            [false, true]
                if changes.after.outcome == VerdictOutcome::Pass && !has_new_gap(changes) =>
            {
                ChangeDirection::Neutral
            }
            [false, true] => ChangeDirection::Regression,
            [true, false] => ChangeDirection::Improvement,
            [false, false] if values[0] != values[1] && !pair.contains(&None) => {
                ChangeDirection::Neutral
            }
            _ => continue,
        };
        let mut shown = clip_around_difference([values[0].as_deref(), values[1].as_deref()])
            .into_iter()
            .zip(pair);
        // The timeline keeps only some of the outcomes that pass, so a side with none reads
        // "right".
        let shown = std::array::from_fn(|_| match shown.next() {
            Some((Some(value), _)) => format!("\"{value}\""),
            Some((None, Some(_))) => "missing".to_owned(),
            _ => "right".to_owned(),
        });
        let field_label = if field.is_empty() {
            rule.to_string()
        } else {
            field.to_owned()
        };
        let subject = format!(
            "{} `{}`, {field_label} of its {stage}",
            old.tool,
            excerpt(&without_canary(&old.subject, changes.before), 40)
        );
        changes.add(direction, ChangeTopic::Call, subject, shown);
    }
}
