//! Compares the values that Beacon logged for the same tool call in two runs.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::profile::RunDiffProfile;
use crate::analysis::judge::timeline::{RunTimelineRow, TimelineFieldOutcome};
use crate::analysis::judge::{ComparisonOutcome, clip_around_difference};
use crate::base::text::excerpt;
use crate::format::scenario::JudgeRule;
use crate::store::verdict::VerdictOutcome;

/// Returns `text` with a placeholder for the run's canary: the random word that is the only thing
/// that should differ between the calls of two runs.
fn neutral(text: &str, run: &RunDiffProfile) -> String {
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
    // The end of a long subject is ignored, because a canary there may itself have been truncated.
    let pairing_key = |row: &RunTimelineRow, run| {
        (
            row.tool.clone(),
            neutral(&row.subject, run)
                .chars()
                .take(200)
                .collect::<String>(),
        )
    };
    let mut unpaired_after_rows: HashMap<_, VecDeque<&RunTimelineRow>> = HashMap::new();
    after.rows.iter().for_each(|row| {
        unpaired_after_rows
            .entry(pairing_key(row, after))
            .or_default()
            .push_back(row)
    });
    for old in &before.rows {
        if let Some(new) = unpaired_after_rows
            .get_mut(&pairing_key(old, before))
            .and_then(VecDeque::pop_front)
        {
            call(changes, old, new);
        }
    }
}

/// Whether a known gap occurs only in the later run. True also if either run has no verdict.
fn has_new_gap(changes: &DiffChangeCollector<'_>) -> bool {
    let (Some(old), Some(new)) = (&changes.before.verdict, &changes.after.verdict) else {
        return true;
    };
    new.known_gaps
        .iter()
        .any(|gap| old.known_gaps.iter().all(|earlier| earlier.id != gap.id))
}

/// Adds a change for each field of one call that became wrong, became right or changed its value.
fn call(changes: &mut DiffChangeCollector<'_>, old: &RunTimelineRow, new: &RunTimelineRow) {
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
            .map(|(field_outcome, run)| Some(neutral(field_outcome?.logged.as_ref()?, run)));
        let direction = match pair.map(is_wrong) {
            // The run still passes, so a mapping declares the change or a gap excuses it.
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
            excerpt(&neutral(&old.subject, changes.before), 40)
        );
        changes.add(direction, ChangeTopic::Call, subject, shown);
    }
}
