//! Two runs or batches side by side, regressions first.

use std::collections::BTreeSet;

use ratatui::layout::{Constraint, Rect};

use super::bars::length;
use super::canvas::{Canvas, Chrome, columns, cut_top};
use crate::analysis::diff::{Change, Diff, Direction, RunDiff, Side, Topic};
use crate::base::text::count;
use crate::store::history::name_of;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row, without_flags};
use crate::tui::state::Values;

/// The most lines that one value takes.
const TALLEST: usize = 4;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let Some(comparison) = &canvas.state.diff else {
        let inside = canvas.pane(area, Chrome::new("Diff", true));
        let [mark, batch] = [Action::Mark, Action::MarkBatch]
            .map(|action| canvas.state.keys.name(Scope::History, action));
        let marking = format!(
            "shows the history. There, mark two runs with {mark}, or two batches with {batch}."
        );
        let steps = [
            Row::of(Role::Muted, "Nothing has been compared yet."),
            Row::default(),
            canvas
                .state
                .hint(Scope::Anywhere, Action::ShowHistory, &marking),
            canvas.state.hint(
                Scope::History,
                Action::Diff,
                "compares them; with no mark, it compares a run with the one before.",
            ),
        ];
        return canvas.wrapped(inside, &steps);
    };
    let status = comparison
        .diff
        .iter()
        .flatten()
        .map(|diff| tally(|direction| diff.count(direction)))
        .next();
    let mut inside = canvas.pane(
        area,
        Chrome::new("Diff", true).status(status.unwrap_or_default()),
    );
    let Some(diff) = canvas.awaited(inside, &comparison.diff, "Comparing…") else {
        return;
    };
    let (table, whole) = (Table::new(inside.width.into()), inside);
    inside = inside.centered_horizontally(Constraint::Length(columns(table.width)));
    if inside.height >= 10 {
        let heading = heading(table, comparison, diff);
        canvas.rows(cut_top(&mut inside, heading.len()), heading);
    }
    let (around, width) = (&comparison.around, usize::from(inside.width));
    let coverage = around.exercise.coverage.iter().flat_map(|summary| {
        [summary.headline()].into_iter().chain(
            summary
                .not_exercised
                .iter()
                .map(|stretch| format!("not exercised: {stretch}")),
        )
    });
    let notes = coverage.chain(around.notes.iter().cloned());
    let notes = notes.flat_map(|note| {
        Row::of(Role::Warn, "note ")
            .hang()
            .and(Role::Muted, without_flags(&note))
            .wrap(width)
    });
    let rows: Vec<Row> = body(table, diff, comparison.unchanged)
        .into_iter()
        .chain(notes)
        .collect();
    let (height, length) = (usize::from(inside.height), rows.len());
    let top = comparison.scroll.top(height, length);
    canvas.rows(inside, rows.into_iter().skip(top));
    canvas.scrollbar(whole, top, height, length);
}

fn tally(of: impl Fn(Direction) -> usize) -> Row {
    let kinds = [
        (Direction::Regression, Role::Fail, "regression"),
        (Direction::Improvement, Role::Pass, "improvement"),
        (Direction::Neutral, Role::Muted, "other change"),
    ];
    let parts = kinds
        .into_iter()
        .filter(|(kind, ..)| of(*kind) > 0)
        .map(|(kind, role, noun)| Row::of(role, count(of(kind), noun)));
    parts
        .reduce(|row, part| row.and(Role::Muted, " · ").join(part))
        .unwrap_or_else(|| Row::of(Role::Muted, "no change"))
}

/// A label, then before and after on either side of a rule.
#[derive(Clone, Copy)]
struct Table {
    width: usize,
    label: usize,
    side: usize,
}

impl Table {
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
    fn line(self, label: Row, [before, after]: [Row; 2]) -> Row {
        let before = before.clip(self.side);
        let lean = self.side.saturating_sub(before.width()) + 1;
        label
            .fit(self.label)
            .gap(lean)
            .join(before)
            .and(Role::Border, " │ ")
            .join(after.clip(self.side))
    }

    fn wrapped(self, label: &Row, sides: [Row; 2]) -> Vec<Row> {
        let (label, [before, after]) = (
            label.wrap(self.label),
            sides.map(|side| side.lines_within(self.side, TALLEST)),
        );
        let at = |lines: &[Row], index: usize| lines.get(index).cloned().unwrap_or_default();
        let line = |index| {
            let left = if before.len() > 1 {
                at(&before, index).fit(self.side)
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

fn heading(table: Table, comparison: &Values, diff: &Diff) -> Vec<Row> {
    let names = comparison
        .sides
        .each_ref()
        .map(|runs| match runs.as_slice() {
            [run] => name_of(run),
            _ => count(runs.len(), "run"),
        });
    let distinct = |of: fn(&Side) -> Option<String>| {
        [
            |one: &RunDiff| one.before.clone(),
            |one: &RunDiff| one.after.clone(),
        ]
        .map(|side| {
            let values: BTreeSet<String> = diff
                .scenarios
                .iter()
                .filter_map(|one| of(&side(one)))
                .collect();
            Row::of(Role::Accent, Vec::from_iter(values).join(", "))
        })
    };
    // A run's name is told from its neighbours by its end.
    let ending = |name: String| match name.rsplit_once('-') {
        Some((_, end)) if name.len() > table.side => Row::of(Role::Text, format!("…-{end}")),
        _ => Row::of(Role::Text, name),
    };
    vec![
        table.line(
            Row::default(),
            ["Before", "After"].map(|title| Row::of(Role::Strong, title)),
        ),
        table.line(Row::default(), names.map(ending)),
        table.line(
            Row::of(Role::Muted, "beacon"),
            distinct(|side| {
                side.tested
                    .beacon_build()?
                    .rsplit('/')
                    .next()
                    .map(str::to_owned)
            }),
        ),
        table.line(
            Row::of(Role::Muted, "agent"),
            distinct(|side| side.tested.agent.version.clone()),
        ),
    ]
}

fn body(table: Table, diff: &Diff, unchanged: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    let (changed, same): (Vec<&RunDiff>, Vec<&RunDiff>) = diff
        .scenarios
        .iter()
        .partition(|one| !one.changes.is_empty());
    let in_full = unchanged || diff.scenarios.len() == 1;
    for one in changed.iter().chain(same.iter().filter(|_| in_full)) {
        rows.extend((!rows.is_empty()).then(Row::default));
        let (name, summary) = (
            Row::of(Role::Strong, &one.scenario),
            tally(|direction| one.count(direction)),
        );
        let rule = "─".repeat(
            table
                .width
                .saturating_sub(name.width() + summary.width() + 2),
        );
        rows.push(name.gap(1).and(Role::Border, rule).gap(1).join(summary));
        rows.push(table.line(Row::of(Role::Muted, "outcome"), outcomes(one)));
        let changes = one
            .changes
            .iter()
            .filter(|change| change.topic != Topic::Outcome);
        rows.extend(changes.flat_map(|change| change_rows(table, change)));
        rows.extend(paired_bars(table, one));
    }
    if !in_full && !same.is_empty() {
        rows.extend((!rows.is_empty()).then(Row::default));
        let title = Row::of(Role::Strong, "unchanged").gap(1);
        rows.push(title.and(Role::Border, "─".repeat(table.width.saturating_sub(10))));
        rows.extend(
            same.iter()
                .map(|one| table.line(Row::of(Role::Text, &one.scenario), outcomes(one))),
        );
    }
    for (ids, words) in [
        (&diff.only_before, ["ran", "did not run"]),
        (&diff.only_after, ["did not run", "ran"]),
    ] {
        rows.extend(ids.iter().map(|id| {
            table.line(
                Row::of(Role::Text, id),
                words.map(|word| Row::of(Role::Muted, word)),
            )
        }));
    }
    rows
}

fn outcomes(one: &RunDiff) -> [Row; 2] {
    [one.before.outcome, one.after.outcome].map(|outcome| Row::of(outcome, outcome))
}

fn change_rows(table: Table, change: &Change) -> Vec<Row> {
    let (role, word) = match change.direction {
        Direction::Regression => (Role::Fail, "worse"),
        Direction::Improvement => (Role::Pass, "better"),
        Direction::Neutral => (Role::Text, "other"),
    };
    let label = Row::of(role, word)
        .fit(7)
        .hang()
        .and(Role::Muted, change.topic)
        .gap(1)
        .and(Role::Text, &change.subject);
    table.wrapped(
        &label,
        [
            Row::of(Role::Text, &change.before),
            Row::of(role, &change.after),
        ],
    )
}

fn paired_bars(table: Table, one: &RunDiff) -> Vec<Row> {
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
        let bar = |count| "■".repeat(length(count, most, room));
        let (bars, words) = if before == after {
            (Role::Sent, Role::Muted)
        } else {
            (Role::Logged, Role::Strong)
        };
        let left = Row::of(words, before)
            .gap(usize::from(before > 0))
            .and(bars, bar(before));
        table.line(
            Row::of(words, action),
            [
                left,
                Row::of(bars, bar(after))
                    .gap(usize::from(after > 0))
                    .and(words, after),
            ],
        )
    };
    pairs.into_iter().map(row).collect()
}
