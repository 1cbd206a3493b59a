//! Changes in the values logged for the same call.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::change::{ChangeDirection, ChangeTopic, DiffChangeCollector};
use super::profile::RunDiffProfile;
use crate::analysis::judge::timeline::{RunTimelineRow, TimelineFieldOutcome};
use crate::analysis::judge::{ComparisonOutcome, clip_around_difference};
use crate::base::text::excerpt;
use crate::format::scenario::JudgeRule;
use crate::store::verdict::VerdictOutcome;

/// Two runs have different canaries, and nothing else should differ.
fn neutral(text: &str, run: &RunDiffProfile) -> String {
    run.meta.run.canary.as_ref().map_or_else(
        || text.to_owned(),
        |canary| text.replace(canary, "{{canary}}"),
    )
}

fn is_wrong(mark: Option<&TimelineFieldOutcome>) -> bool {
    mark.is_some_and(|mark| mark.outcome != ComparisonOutcome::Passed)
}

pub(super) fn compare(changes: &mut DiffChangeCollector<'_>) {
    let (before, after) = (changes.before, changes.after);
    // Cut before the end, where a canary may itself have been cut.
    let key = |row: &RunTimelineRow, run| {
        (
            row.tool.clone(),
            neutral(&row.subject, run)
                .chars()
                .take(200)
                .collect::<String>(),
        )
    };
    let mut later: HashMap<_, VecDeque<&RunTimelineRow>> = HashMap::new();
    after
        .rows
        .iter()
        .for_each(|row| later.entry(key(row, after)).or_default().push_back(row));
    for old in &before.rows {
        if let Some(new) = later
            .get_mut(&key(old, before))
            .and_then(VecDeque::pop_front)
        {
            call(changes, old, new);
        }
    }
}

fn has_new_gap(changes: &DiffChangeCollector<'_>) -> bool {
    let (Some(old), Some(new)) = (&changes.before.verdict, &changes.after.verdict) else {
        return true;
    };
    new.known_gaps
        .iter()
        .any(|gap| old.known_gaps.iter().all(|earlier| earlier.id != gap.id))
}

fn call(changes: &mut DiffChangeCollector<'_>, old: &RunTimelineRow, new: &RunTimelineRow) {
    let mut marks: BTreeMap<(&str, JudgeRule, &str), [Option<&TimelineFieldOutcome>; 2]> =
        BTreeMap::new();
    for (side, row) in [old, new].into_iter().enumerate() {
        row.field_outcomes.iter().for_each(|mark| {
            marks
                .entry((&mark.stage, mark.rule, &mark.field))
                .or_default()[side] = Some(mark)
        });
    }
    let is_loss = |rule: JudgeRule| {
        matches!(
            rule,
            JudgeRule::Sent | JudgeRule::Present | JudgeRule::Hooks
        )
    };
    let lost = |stage: &str| marks.keys().any(|key| key.0 == stage && is_loss(key.1));
    // An event that one side lacks has no fields to compare.
    for (&(stage, rule, field), &pair) in marks
        .iter()
        .filter(|(key, _)| is_loss(key.1) || !lost(key.0))
    {
        let values = [(pair[0], changes.before), (pair[1], changes.after)]
            .map(|(mark, run)| Some(neutral(mark?.logged.as_ref()?, run)));
        let direction = match pair.map(is_wrong) {
            // The judge has let it pass, so a mapping declares it or a gap excuses it.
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
        let what = if field.is_empty() {
            rule.to_string()
        } else {
            field.to_owned()
        };
        let subject = format!(
            "{} `{}`, {what} of its {stage}",
            old.tool,
            excerpt(&neutral(&old.subject, changes.before), 40)
        );
        changes.add(direction, ChangeTopic::Call, subject, shown);
    }
}
