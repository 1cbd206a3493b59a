//! Two runs or batches side by side, regressions first.

use std::collections::BTreeSet;

use ratatui::layout::{Constraint, Rect};

use super::bars::bar_length;
use super::canvas::{DashboardCanvas, PaneBorder, saturating_u16, split_off_top};
use crate::analysis::diff::{
    ChangeDirection, ChangeTopic, ComparedRun, DiffChange, RunPairDiff, RunSetDiff,
};
use crate::base::text::pluralize;
use crate::store::history::run_name;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::DiffScreenState;
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

/// The most lines that one value takes.
const TALLEST: usize = 4;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let Some(comparison) = &canvas.state.diff else {
        let inside = canvas.draw_pane(area, PaneBorder::new("Diff", true));
        let [mark, batch] = [KeyAction::Mark, KeyAction::MarkBatch]
            .map(|action| canvas.state.keymap.key_name(KeyScope::History, action));
        let marking = format!(
            "shows the history. There, mark two runs with {mark}, or two batches with {batch}."
        );
        let steps = [
            StyledLine::new(StyleRole::Muted, "Nothing has been compared yet."),
            StyledLine::default(),
            canvas
                .state
                .key_hint(KeyScope::Anywhere, KeyAction::ShowHistory, &marking),
            canvas.state.key_hint(
                KeyScope::History,
                KeyAction::Diff,
                "compares them; with no mark, it compares a run with the one before.",
            ),
        ];
        return canvas.draw_wrapped(inside, &steps);
    };
    let status = comparison
        .diff
        .iter()
        .flatten()
        .map(|diff| tally(|direction| diff.count(direction)))
        .next();
    let mut inside = canvas.draw_pane(
        area,
        PaneBorder::new("Diff", true).with_status(status.unwrap_or_default()),
    );
    let Some(diff) = canvas.loaded_or_draw_placeholder(inside, &comparison.diff, "Comparing…")
    else {
        return;
    };
    let (table, whole) = (DiffTableLayout::new(inside.width.into()), inside);
    inside = inside.centered_horizontally(Constraint::Length(saturating_u16(table.width)));
    if inside.height >= 10 {
        let heading = heading(table, comparison, diff);
        canvas.draw_rows(split_off_top(&mut inside, heading.len()), heading);
    }
    let (around, width) = (&comparison.context, usize::from(inside.width));
    let coverage = around.change_coverage.coverage.iter().flat_map(|summary| {
        [summary.headline()].into_iter().chain(
            summary
                .not_exercised
                .iter()
                .map(|stretch| format!("not exercised: {stretch}")),
        )
    });
    let notes = coverage.chain(around.notes.iter().cloned());
    let notes = notes.flat_map(|note| {
        StyledLine::new(StyleRole::Warn, "note ")
            .indent_wrapped_here()
            .append(StyleRole::Muted, replace_flags_with_settings(&note))
            .wrap(width)
    });
    let rows: Vec<StyledLine> = body(table, diff, comparison.show_unchanged)
        .into_iter()
        .chain(notes)
        .collect();
    let (height, length) = (usize::from(inside.height), rows.len());
    let top = comparison.scroll.first_visible_line(height, length);
    canvas.draw_rows(inside, rows.into_iter().skip(top));
    canvas.draw_scrollbar(whole, top, height, length);
}

fn tally(of: impl Fn(ChangeDirection) -> usize) -> StyledLine {
    let kinds = [
        (ChangeDirection::Regression, StyleRole::Fail, "regression"),
        (ChangeDirection::Improvement, StyleRole::Pass, "improvement"),
        (ChangeDirection::Neutral, StyleRole::Muted, "other change"),
    ];
    let parts = kinds
        .into_iter()
        .filter(|(kind, ..)| of(*kind) > 0)
        .map(|(kind, role, noun)| StyledLine::new(role, pluralize(of(kind), noun)));
    parts
        .reduce(|row, part| row.append(StyleRole::Muted, " · ").concat(part))
        .unwrap_or_else(|| StyledLine::new(StyleRole::Muted, "no change"))
}

/// A label, then before and after on either side of a rule.
#[derive(Clone, Copy)]
struct DiffTableLayout {
    width: usize,
    label: usize,
    side: usize,
}

impl DiffTableLayout {
    fn new(width: usize) -> Self {
        // Any wider, and the eye loses the way from a label to its values.
        let width = width.min(148);
        let label = (width * 3 / 8).min(48);
        Self {
            width,
            label,
            side: (width - label).saturating_sub(4) / 2,
        }
    }

    /// `before` leans on the rule, so that paired bars grow away from each other.
    fn line(self, label: StyledLine, [before, after]: [StyledLine; 2]) -> StyledLine {
        let before = before.clip_to_width(self.side);
        let lean = self.side.saturating_sub(before.width()) + 1;
        label
            .fit_to_width(self.label)
            .append_spaces(lean)
            .concat(before)
            .append(StyleRole::Border, " │ ")
            .concat(after.clip_to_width(self.side))
    }

    fn wrapped(self, label: &StyledLine, sides: [StyledLine; 2]) -> Vec<StyledLine> {
        let (label, [before, after]) = (
            label.wrap(self.label),
            sides.map(|side| side.wrap_to_max_lines(self.side, TALLEST)),
        );
        let at = |lines: &[StyledLine], index: usize| lines.get(index).cloned().unwrap_or_default();
        let line = |index| {
            let left = if before.len() > 1 {
                at(&before, index).fit_to_width(self.side)
            } else {
                at(&before, index)
            };
            self.line(at(&label, index), [left, at(&after, index)])
        };
        (0..label.len().max(before.len()).max(after.len()))
            .map(line)
            .collect()
    }
}

fn heading(
    table: DiffTableLayout,
    comparison: &DiffScreenState,
    diff: &RunSetDiff,
) -> Vec<StyledLine> {
    let names = comparison
        .sides
        .each_ref()
        .map(|runs| match runs.as_slice() {
            [run] => run_name(run),
            _ => pluralize(runs.len(), "run"),
        });
    let distinct = |of: fn(&ComparedRun) -> Option<String>| {
        [
            |one: &RunPairDiff| one.before.clone(),
            |one: &RunPairDiff| one.after.clone(),
        ]
        .map(|side| {
            let values: BTreeSet<String> = diff
                .scenarios
                .iter()
                .filter_map(|one| of(&side(one)))
                .collect();
            StyledLine::new(StyleRole::Accent, Vec::from_iter(values).join(", "))
        })
    };
    // A run's name is told from its neighbours by its end.
    let ending = |name: String| match name.rsplit_once('-') {
        Some((_, end)) if name.len() > table.side => {
            StyledLine::new(StyleRole::Text, format!("…-{end}"))
        }
        _ => StyledLine::new(StyleRole::Text, name),
    };
    vec![
        table.line(
            StyledLine::default(),
            ["Before", "After"].map(|title| StyledLine::new(StyleRole::Strong, title)),
        ),
        table.line(StyledLine::default(), names.map(ending)),
        table.line(
            StyledLine::new(StyleRole::Muted, "beacon"),
            distinct(|side| {
                side.tested
                    .beacon_build_label()?
                    .rsplit('/')
                    .next()
                    .map(str::to_owned)
            }),
        ),
        table.line(
            StyledLine::new(StyleRole::Muted, "agent"),
            distinct(|side| side.tested.agent.version.clone()),
        ),
    ]
}

fn body(table: DiffTableLayout, diff: &RunSetDiff, unchanged: bool) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    let (changed, same): (Vec<&RunPairDiff>, Vec<&RunPairDiff>) = diff
        .scenarios
        .iter()
        .partition(|one| !one.changes.is_empty());
    let in_full = unchanged || diff.scenarios.len() == 1;
    for one in changed.iter().chain(same.iter().filter(|_| in_full)) {
        rows.extend((!rows.is_empty()).then(StyledLine::default));
        let (name, summary) = (
            StyledLine::new(StyleRole::Strong, &one.scenario),
            tally(|direction| one.count(direction)),
        );
        let rule = "─".repeat(
            table
                .width
                .saturating_sub(name.width() + summary.width() + 2),
        );
        rows.push(
            name.append_spaces(1)
                .append(StyleRole::Border, rule)
                .append_spaces(1)
                .concat(summary),
        );
        rows.push(table.line(StyledLine::new(StyleRole::Muted, "outcome"), outcomes(one)));
        let changes = one
            .changes
            .iter()
            .filter(|change| change.topic != ChangeTopic::Outcome);
        rows.extend(changes.flat_map(|change| change_rows(table, change)));
        rows.extend(paired_bars(table, one));
    }
    if !in_full && !same.is_empty() {
        rows.extend((!rows.is_empty()).then(StyledLine::default));
        let title = StyledLine::new(StyleRole::Strong, "unchanged").append_spaces(1);
        rows.push(title.append(
            StyleRole::Border,
            "─".repeat(table.width.saturating_sub(10)),
        ));
        rows.extend(same.iter().map(|one| {
            table.line(
                StyledLine::new(StyleRole::Text, &one.scenario),
                outcomes(one),
            )
        }));
    }
    for (ids, words) in [
        (&diff.only_before, ["ran", "did not run"]),
        (&diff.only_after, ["did not run", "ran"]),
    ] {
        rows.extend(ids.iter().map(|id| {
            table.line(
                StyledLine::new(StyleRole::Text, id),
                words.map(|word| StyledLine::new(StyleRole::Muted, word)),
            )
        }));
    }
    rows
}

fn outcomes(one: &RunPairDiff) -> [StyledLine; 2] {
    [one.before.outcome, one.after.outcome].map(|outcome| StyledLine::new(outcome, outcome))
}

fn change_rows(table: DiffTableLayout, change: &DiffChange) -> Vec<StyledLine> {
    let (role, word) = match change.direction {
        ChangeDirection::Regression => (StyleRole::Fail, "worse"),
        ChangeDirection::Improvement => (StyleRole::Pass, "better"),
        ChangeDirection::Neutral => (StyleRole::Text, "other"),
    };
    let label = StyledLine::new(role, word)
        .fit_to_width(7)
        .indent_wrapped_here()
        .append(StyleRole::Muted, change.topic)
        .append_spaces(1)
        .append(StyleRole::Text, &change.subject);
    table.wrapped(
        &label,
        [
            StyledLine::new(StyleRole::Text, &change.before),
            StyledLine::new(role, &change.after),
        ],
    )
}

fn paired_bars(table: DiffTableLayout, one: &RunPairDiff) -> Vec<StyledLine> {
    let actions: BTreeSet<&String> = one
        .before
        .actions
        .keys()
        .chain(one.after.actions.keys())
        .collect();
    let counts = |action| {
        [&one.before, &one.after].map(|side| side.actions.get(action).copied().unwrap_or(0))
    };
    let mut pairs: Vec<(&String, [u64; 2])> = actions
        .into_iter()
        .map(|action| (action, counts(action)))
        .collect();
    pairs.sort_by_key(|(_, [before, after])| {
        (
            before == after,
            after > before,
            std::cmp::Reverse(*before.max(after)),
        )
    });
    let most = pairs
        .iter()
        .flat_map(|(_, counts)| *counts)
        .max()
        .unwrap_or(0);
    let room = table
        .side
        .saturating_sub(most.to_string().len() + 1)
        .min(40);
    let row = |(action, [before, after]): (&String, [u64; 2])| {
        let bar = |count| "■".repeat(bar_length(count, most, room));
        let (bars, words) = if before == after {
            (StyleRole::Sent, StyleRole::Muted)
        } else {
            (StyleRole::Logged, StyleRole::Strong)
        };
        let left = StyledLine::new(words, before)
            .append_spaces(usize::from(before > 0))
            .append(bars, bar(before));
        table.line(
            StyledLine::new(words, action),
            [
                left,
                StyledLine::new(bars, bar(after))
                    .append_spaces(usize::from(after > 0))
                    .append(words, after),
            ],
        )
    };
    pairs.into_iter().map(row).collect()
}
