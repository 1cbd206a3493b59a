//! A run call by call: what the agent did, what it sent, and what Beacon logged.

use std::collections::BTreeSet;
use std::path::Path;

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::analysis::judge::ComparisonOutcome;
use crate::analysis::judge::timeline::{self, RunTimeline, RunTimelineEntry};
use crate::base::text::one_line;
use crate::format::record::CallOutcome;
use crate::store::history::run_name;
use crate::tui::state::{ListCursor, PendingResult};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width of the word for how a row fared.
const WORD: usize = 5;
/// The most lines that one value takes.
const TALLEST: usize = 3;

pub fn draw(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    run: &Path,
    timeline: &PendingResult<RunTimeline>,
    cursor: &ListCursor,
) {
    let status = timeline
        .iter()
        .flatten()
        .map(status)
        .next()
        .unwrap_or_default();
    let mut inside = canvas.draw_pane(
        area,
        PaneBorder::new("Timeline", true)
            .with_subtitle(StyledLine::new(StyleRole::Text, run_name(run)))
            .with_status(status),
    );
    let Some(timeline) = canvas.loaded_or_draw_placeholder(
        inside,
        timeline,
        "Joining what was done, sent and logged…",
    ) else {
        return;
    };
    let width = usize::from(inside.width);
    if let Some(note) = &timeline.note {
        let lines = StyledLine::new(StyleRole::Warn, note).wrap(width);
        canvas.draw_rows(split_off_top(&mut inside, lines.len()), lines);
    }
    if timeline.rows.is_empty() {
        return canvas.draw_placeholder(inside, "This run has no prompt or call to show.");
    }
    let column = width.saturating_sub(WORD + 6) / 3;
    let line = |word: StyledLine, [did, sent, logged]: [StyledLine; 3]| {
        let rule = || StyledLine::new(StyleRole::Border, " │ ");
        word.fit_to_width(WORD)
            .concat(did.fit_to_width(column))
            .concat(rule())
            .concat(sent.fit_to_width(column))
            .concat(rule())
            .concat(logged)
    };
    let titles = [
        ("Did", " the agent"),
        ("Sent", " by the agent"),
        ("Logged", " by Beacon"),
    ];
    let head = titles
        .map(|(title, by)| StyledLine::new(StyleRole::Strong, title).append(StyleRole::Muted, by));
    canvas.draw_row(
        split_off_top(&mut inside, 1),
        line(StyledLine::default(), head),
    );
    let rule = |columns| "─".repeat(columns);
    let rule = StyledLine::new(
        StyleRole::Border,
        [rule(WORD + column), rule(column), rule(column)].join("─┼─"),
    );
    canvas.draw_list(
        inside,
        &ListWidget::new(cursor, timeline.rows.len(), true),
        |index| {
            let row = &timeline.rows[index];
            let faults = faults(row)
                .into_iter()
                .flat_map(|fault| fault.wrap_to_max_lines(column, TALLEST));
            let forwarded = row
                .forwarded
                .iter()
                .map(|cell| StyledLine::new(StyleRole::Muted, &cell.label));
            let logged = cells(&row.logged, column)
                .into_iter()
                .chain(forwarded)
                .chain(faults)
                .collect();
            let stacks = [
                did(row, column),
                cells(&[row.sent.as_slice(), &row.hooks].concat(), column),
                logged,
            ];
            let height = stacks.iter().map(Vec::len).max().unwrap_or(1);
            let word = |at| {
                if at == 0 {
                    word(row, timeline.note.is_none())
                } else {
                    StyledLine::default()
                }
            };
            let cells = |at| {
                stacks
                    .each_ref()
                    .map(|stack: &Vec<StyledLine>| stack.get(at).cloned().unwrap_or_default())
            };
            (0..height)
                .map(|at| line(word(at), cells(at)))
                .chain([rule.clone()])
                .collect()
        },
    );
}

fn status(timeline: &RunTimeline) -> StyledLine {
    let with = |wanted: fn(&ComparisonOutcome) -> bool| {
        timeline
            .rows
            .iter()
            .filter(|row| wanted(&row.worst_outcome()))
            .count()
    };
    let counts = [
        (
            with(|ruling| matches!(ruling, ComparisonOutcome::Failed(_))),
            StyleRole::Fail,
            "wrong",
        ),
        (
            with(|ruling| matches!(ruling, ComparisonOutcome::Excused(_))),
            StyleRole::Gap,
            "with a gap",
        ),
    ];
    let found = counts.into_iter().filter(|(n, ..)| *n > 0);
    let row = found.fold(StyledLine::default(), |row, (n, role, word)| {
        row.append(role, format!("{n} {word}"))
            .append(StyleRole::Muted, " · ")
    });
    row.append(
        StyleRole::Muted,
        crate::base::text::pluralize(timeline.rows.len(), "row"),
    )
}

/// A row with nothing to compare is not called right.
fn word(row: &timeline::RunTimelineRow, joined: bool) -> StyledLine {
    match row.worst_outcome() {
        ComparisonOutcome::Failed(_) => StyledLine::new(StyleRole::Fail, "FAIL"),
        ComparisonOutcome::Excused(_) => StyledLine::new(StyleRole::Gap, "GAP"),
        ComparisonOutcome::Passed if joined && !row.logged.is_empty() => {
            StyledLine::new(StyleRole::Pass, "ok")
        }
        ComparisonOutcome::Passed => StyledLine::new(StyleRole::Muted, "-"),
    }
}

fn did(row: &timeline::RunTimelineRow, width: usize) -> Vec<StyledLine> {
    let fate = row
        .fate
        .filter(|fate| *fate != CallOutcome::Succeeded)
        .map(|fate| format!(" {fate}"))
        .unwrap_or_default();
    let who = if row.in_subagent { " subagent" } else { "" };
    let consent = row
        .consent
        .map(|answer| format!(" (the user said {answer})"))
        .unwrap_or_default();
    let head = StyledLine::new(StyleRole::Strong, &row.tool)
        .append(StyleRole::Warn, fate)
        .append(StyleRole::Muted, consent)
        .append(StyleRole::Gap, who);
    beside_or_under(head, &row.subject, width)
}

fn cells(cells: &[RunTimelineEntry], width: usize) -> Vec<StyledLine> {
    if cells.is_empty() {
        return vec![StyledLine::new(StyleRole::Muted, "nothing")];
    }
    let rows = |(at, cell): (usize, &RunTimelineEntry)| {
        // An approval and its result mostly say the same.
        let repeated = cells
            .get(at + 1)
            .is_some_and(|next| next.detail == cell.detail && !cell.detail.ends_with(" ms"));
        beside_or_under(
            StyledLine::new(StyleRole::Accent, &cell.label),
            if repeated { "" } else { &cell.detail },
            width,
        )
    };
    cells.iter().enumerate().flat_map(rows).collect()
}

fn beside_or_under(head: StyledLine, text: &str, width: usize) -> Vec<StyledLine> {
    let text = StyledLine::new(StyleRole::Text, one_line(text));
    if text.width() == 0 || head.width() + text.width() < width {
        return vec![if text.width() == 0 {
            head
        } else {
            head.append_spaces(1).concat(text)
        }];
    }
    [head]
        .into_iter()
        .chain(text.wrap_to_max_lines(width, TALLEST))
        .collect()
}

/// Each way in which a row went wrong.
fn faults(row: &timeline::RunTimelineRow) -> Vec<StyledLine> {
    let mut seen = BTreeSet::new();
    let wrong = row
        .field_outcomes
        .iter()
        .filter(|mark| seen.insert((&mark.outcome, &mark.field)));
    let line = |mark: &timeline::TimelineFieldOutcome| {
        let head = match &mark.outcome {
            ComparisonOutcome::Passed => return None,
            ComparisonOutcome::Excused(gap) => {
                StyledLine::new(StyleRole::Gap, format!("known gap {gap}"))
            }
            ComparisonOutcome::Failed(rule) => {
                StyledLine::new(StyleRole::Fail, format!("breaks the rule `{rule}`"))
            }
        };
        Some(head.append(
            StyleRole::Muted,
            if mark.field.is_empty() {
                String::new()
            } else {
                format!(" in {}", mark.field)
            },
        ))
    };
    wrong.filter_map(line).take(4).collect()
}
