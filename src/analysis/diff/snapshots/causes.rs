//! Groups the steps that differ by what differs in them, so that one change to Beacon takes one line
//! of a report, however many steps show it.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::{ENDING_PART, ResultLine};
use super::samples::StepDifference;
use crate::analysis::diff::change::show_values;
use crate::analysis::diff::{ChangeDirection, ChangeKey, ChangeTopic, DiffChange};
use crate::analysis::judge::clip_around_difference;
use crate::analysis::judge::trace::RecordId;
use crate::base::text::excerpt;
use crate::format::scenario::snapshot::SnapshotCase;

/// The most removed lines, and the most added ones, in the diff of an example.
const MAX_DIFF_LINES: usize = 3;
const MAX_INPUT_WIDTH: usize = 400;
const MAX_NAMES_WIDTH: usize = 160;

/// One thing that differs, in whichever step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum DifferenceSign {
    /// The step has become worse or better.
    Verdict(ChangeDirection, String),
    /// A field of some JSON, or with an empty field the text of a file.
    Place { part: String, field: String },
    /// Text that a command prints. Its first changed line tells it from other text.
    Output { part: String, line: String },
}

impl DifferenceSign {
    fn all_of(difference: &StepDifference) -> BTreeSet<Self> {
        if let Some((direction, words)) = &difference.verdict {
            return BTreeSet::from([Self::Verdict(*direction, words.clone())]);
        }
        let mut signs = BTreeSet::new();
        let mut parts_with_text = BTreeSet::new();
        for ResultLine { part, field, text } in difference.lines.iter().flatten().cloned() {
            if !field.is_empty() || part.contains('/') {
                signs.insert(Self::Place { part, field });
            } else if parts_with_text.insert(part.clone()) {
                signs.insert(Self::Output { part, line: text });
            }
        }
        signs
    }

    fn shows_in(&self, line: &ResultLine) -> bool {
        match self {
            Self::Verdict(..) => true,
            Self::Place { part, field } => line.part == *part && line.field == *field,
            Self::Output { part, .. } => line.part == *part && line.field.is_empty(),
        }
    }

    /// Returns what differs, such as `event.action in runtime.jsonl`.
    fn place_name(&self) -> String {
        match self {
            Self::Verdict(..) => String::new(),
            Self::Place { part, field } if !field.is_empty() => {
                format!("{field} in {}", part.rsplit('/').next().unwrap_or(part))
            }
            Self::Place { part, .. } | Self::Output { part, .. } => part.clone(),
        }
    }
}

/// Steps that differ for one reason.
#[derive(Clone, Debug)]
pub struct SnapshotCause {
    sign: DifferenceSign,
    /// What else differs, and only in these steps.
    other_signs: Vec<DifferenceSign>,
    /// The steps, the one with the least input first.
    pub steps: Vec<StepDifference>,
    /// The step that a report shows.
    pub example: StepDifference,
}

/// Returns the causes of these differences, the one with the most steps first.
pub fn group_by_cause(mut differences: Vec<StepDifference>) -> Vec<SnapshotCause> {
    differences.sort_by_cached_key(|difference| {
        let case = &difference.case;
        let input_length = serde_json::json!(case.steps[..=difference.step_index])
            .to_string()
            .len();
        (
            case.may_fail,
            difference.step_index,
            case.steps.len(),
            input_length,
        )
    });
    let mut steps_by_sign: BTreeMap<DifferenceSign, BTreeSet<usize>> = BTreeMap::new();
    for (position, difference) in differences.iter().enumerate() {
        for sign in DifferenceSign::all_of(difference) {
            steps_by_sign.entry(sign).or_default().insert(position);
        }
    }
    let mut signs = Vec::from_iter(steps_by_sign);
    signs.sort_by_key(|(sign, steps)| {
        let is_ending = matches!(sign, DifferenceSign::Output { part, .. } if part == ENDING_PART);
        (
            std::cmp::Reverse(steps.len()),
            !is_ending,
            matches!(sign, DifferenceSign::Place { .. }),
        )
    });

    let mut causes: Vec<(SnapshotCause, BTreeSet<usize>)> = Vec::new();
    for (sign, positions) in signs {
        if let Some((wider, _)) = causes
            .iter_mut()
            .find(|(_, wider)| positions.is_subset(wider))
        {
            wider.other_signs.push(sign);
            continue;
        }
        let steps: Vec<StepDifference> = positions
            .iter()
            .map(|position| differences[*position].clone())
            .collect();
        let cause = SnapshotCause {
            sign,
            other_signs: Vec::new(),
            example: steps[0].clone(),
            steps,
        };
        causes.push((cause, positions));
    }
    causes.into_iter().map(|(cause, _)| cause).collect()
}

impl SnapshotCause {
    /// Whether some other step differs for this reason too.
    pub fn shows_in(&self, difference: &StepDifference) -> bool {
        DifferenceSign::all_of(difference).contains(&self.sign)
    }

    /// Returns up to `limit` cases for each of its signs that no `repeated` case shows. A case is given
    /// by its identity.
    pub fn cases_to_confirm(
        &self,
        repeated: &BTreeSet<String>,
        limit: usize,
    ) -> Vec<&SnapshotCase> {
        let mut confirmed_signs = BTreeSet::new();
        let mut cases_by_sign: BTreeMap<DifferenceSign, Vec<&SnapshotCase>> = BTreeMap::new();
        for step in &self.steps {
            let signs = DifferenceSign::all_of(step);
            if repeated.contains(&step.case.identity()) {
                confirmed_signs.extend(signs.clone());
            }
            for sign in signs {
                cases_by_sign.entry(sign).or_default().push(&step.case);
            }
        }
        let own_signs = self.other_signs.iter().chain([&self.sign]);
        let open_signs = own_signs.filter(|sign| !confirmed_signs.contains(sign));
        let cases = open_signs.filter_map(|sign| cases_by_sign.remove(sign));
        cases
            .flat_map(|cases| cases.into_iter().take(limit))
            .collect()
    }

    /// Returns a change with the example, and then one for each other place that differs.
    pub fn to_changes(&self) -> Vec<DiffChange> {
        let (direction, cause) = match &self.sign {
            DifferenceSign::Verdict(direction, words) => (*direction, words.clone()),
            DifferenceSign::Place { .. } => (
                ChangeDirection::Neutral,
                format!("{} differs", self.sign.place_name()),
            ),
            DifferenceSign::Output { part, .. } => (
                ChangeDirection::Neutral,
                format!("{part} of {} differs", self.example.case.name),
            ),
        };
        let key_for = |field| ChangeKey {
            direction,
            topic: ChangeTopic::Snapshot,
            cause: cause.clone(),
            field,
        };
        let record_of = |step: &StepDifference| {
            RecordId::named(format!("{} {}", step.case.identity(), step.step_index))
        };

        let mut changes = vec![DiffChange {
            records: self.steps.iter().map(record_of).collect(),
            details: self.describe_example(),
            ..describe_change(key_for(String::new()), &self.example, &self.sign)
        }];
        for sign in &self.other_signs {
            let step = self
                .steps
                .iter()
                .find(|step| DifferenceSign::all_of(step).contains(sign));
            let key = key_for(sign.place_name());
            if let Some(step) = step.filter(|_| changes.iter().all(|change| change.key != key)) {
                changes.push(describe_change(key, step, sign));
            }
        }
        changes
    }

    /// Returns the example's input, and a short diff of its result.
    fn describe_example(&self) -> Vec<String> {
        let steps = &self.example.case.steps;
        let step = &steps[self.example.step_index];
        let mut details = Vec::new();
        // The files that a search wrote just before the command are its input too.
        if let [writing, _] = steps.as_slice() {
            for (path, text) in writing.files.iter().flatten() {
                details.push(format!(
                    "$ write ~/{path} <<< {}",
                    excerpt(text, MAX_INPUT_WIDTH)
                ));
            }
        }
        details.push(format!("$ {}", excerpt(&step.describe(), MAX_INPUT_WIDTH)));
        // The lines that show the cause come first, and empty ones last.
        let [removed, added] = self.example.lines.each_ref().map(|lines| {
            let mut lines = Vec::from_iter(lines);
            lines.sort_by_key(|line| {
                (
                    !self.sign.shows_in(line),
                    line.text.trim_matches([' ', '"']).is_empty(),
                )
            });
            lines
        });
        let mut shown = [Vec::new(), Vec::new()];
        for position in 0..MAX_DIFF_LINES {
            let pair = [&removed, &added].map(|lines| lines.get(position));
            let clipped =
                clip_around_difference(pair.map(|line| line.map(|line| line.text.trim_start())));
            for ((line, text), side) in pair.into_iter().zip(clipped).zip(&mut shown) {
                if let (Some(&line), Some(text)) = (line, text) {
                    side.push(ResultLine {
                        text,
                        ..line.clone()
                    });
                }
            }
        }
        for (marker, lines) in ["-", "+"].into_iter().zip(shown) {
            details.extend(lines.iter().map(|line| format!("{marker} {line}")));
        }
        let omitted = removed.len().saturating_sub(MAX_DIFF_LINES)
            + added.len().saturating_sub(MAX_DIFF_LINES);
        if omitted > 0 {
            details.push(format!("  and {omitted} more"));
        }
        details.extend(self.describe_other_cases());
        details
    }

    /// Names the other commands, hooks or rules that differ in this way, if there are any.
    fn describe_other_cases(&self) -> Option<String> {
        let mut names = BTreeSet::from_iter(self.steps.iter().map(|step| step.case.name.as_str()));
        names.remove(self.example.case.name.as_str());
        let list = Vec::from_iter(names.iter().copied()).join(", ");
        (!names.is_empty()).then(|| {
            format!(
                "  also in {} more: {}",
                names.len(),
                excerpt(&list, MAX_NAMES_WIDTH)
            )
        })
    }
}

/// Returns a change that shows the first line of `step` with this sign.
fn describe_change(key: ChangeKey, step: &StepDifference, sign: &DifferenceSign) -> DiffChange {
    let lines = step
        .lines
        .each_ref()
        .map(|lines| lines.iter().find(|line| sign.shows_in(line)));
    let [before, after] =
        show_values(lines.map(|line| line.map(|line| line.text.trim().trim_matches('"'))));
    DiffChange {
        key,
        subject: step.case.step_title(step.step_index),
        before,
        after,
        details: Vec::new(),
        records: BTreeSet::new(),
    }
}
