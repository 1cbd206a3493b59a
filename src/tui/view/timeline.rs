//! A run call by call: what the agent did, what it sent, and what Beacon logged.

use std::collections::BTreeSet;
use std::path::Path;

use ratatui::layout::Rect;

use super::canvas::{Canvas, Chrome, List, cut_top};
use crate::analysis::judge::Ruling;
use crate::analysis::judge::timeline::{self, Cell, Timeline};
use crate::base::text::one_line;
use crate::format::record::Fate;
use crate::store::history::name_of;
use crate::tui::look::{Role, Row};
use crate::tui::state::{Awaited, Cursor};

/// The width of the word for how a row fared.
const WORD: usize = 5;
/// The most lines that one value takes.
const TALLEST: usize = 3;

pub fn draw(
    canvas: &mut Canvas<'_>,
    area: Rect,
    run: &Path,
    timeline: &Awaited<Timeline>,
    cursor: &Cursor,
) {
    let status = timeline
        .iter()
        .flatten()
        .map(status)
        .next()
        .unwrap_or_default();
    let mut inside = canvas.pane(
        area,
        Chrome::new("Timeline", true)
            .about(Row::of(Role::Text, name_of(run)))
            .status(status),
    );
    let Some(timeline) =
        canvas.awaited(inside, timeline, "Joining what was done, sent and logged…")
    else {
        return;
    };
    let width = usize::from(inside.width);
    if let Some(note) = &timeline.note {
        let lines = Row::of(Role::Warn, note).wrap(width);
        canvas.rows(cut_top(&mut inside, lines.len()), lines);
    }
    if timeline.rows.is_empty() {
        return canvas.empty(inside, "This run has no prompt or call to show.");
    }
    let column = width.saturating_sub(WORD + 6) / 3;
    let line = |word: Row, [did, sent, logged]: [Row; 3]| {
        let rule = || Row::of(Role::Border, " │ ");
        word.fit(WORD)
            .join(did.fit(column))
            .join(rule())
            .join(sent.fit(column))
            .join(rule())
            .join(logged)
    };
    let titles = [
        ("Did", " the agent"),
        ("Sent", " by the agent"),
        ("Logged", " by Beacon"),
    ];
    let head = titles.map(|(title, by)| Row::of(Role::Strong, title).and(Role::Muted, by));
    canvas.row(cut_top(&mut inside, 1), line(Row::default(), head));
    let rule = |columns| "─".repeat(columns);
    let rule = Row::of(
        Role::Border,
        [rule(WORD + column), rule(column), rule(column)].join("─┼─"),
    );
    canvas.list(
        inside,
        &List::new(cursor, timeline.rows.len(), true),
        |index| {
            let row = &timeline.rows[index];
            let faults = faults(row)
                .into_iter()
                .flat_map(|fault| fault.lines_within(column, TALLEST));
            let forwarded = row
                .forwarded
                .iter()
                .map(|cell| Row::of(Role::Muted, &cell.label));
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
                    Row::default()
                }
            };
            let cells = |at| {
                stacks
                    .each_ref()
                    .map(|stack: &Vec<Row>| stack.get(at).cloned().unwrap_or_default())
            };
            (0..height)
                .map(|at| line(word(at), cells(at)))
                .chain([rule.clone()])
                .collect()
        },
    );
}

fn status(timeline: &Timeline) -> Row {
    let with = |wanted: fn(&Ruling) -> bool| {
        timeline
            .rows
            .iter()
            .filter(|row| wanted(&row.ruling()))
            .count()
    };
    let counts = [
        (
            with(|ruling| matches!(ruling, Ruling::Broken(_))),
            Role::Fail,
            "wrong",
        ),
        (
            with(|ruling| matches!(ruling, Ruling::Excused(_))),
            Role::Gap,
            "with a gap",
        ),
    ];
    let found = counts.into_iter().filter(|(n, ..)| *n > 0);
    let row = found.fold(Row::default(), |row, (n, role, word)| {
        row.and(role, format!("{n} {word}")).and(Role::Muted, " · ")
    });
    row.and(
        Role::Muted,
        crate::base::text::count(timeline.rows.len(), "row"),
    )
}

/// A row with nothing to compare is not called right.
fn word(row: &timeline::Row, joined: bool) -> Row {
    match row.ruling() {
        Ruling::Broken(_) => Row::of(Role::Fail, "FAIL"),
        Ruling::Excused(_) => Row::of(Role::Gap, "GAP"),
        Ruling::Kept if joined && !row.logged.is_empty() => Row::of(Role::Pass, "ok"),
        Ruling::Kept => Row::of(Role::Muted, "-"),
    }
}

fn did(row: &timeline::Row, width: usize) -> Vec<Row> {
    let fate = row
        .fate
        .filter(|fate| *fate != Fate::Succeeded)
        .map(|fate| format!(" {fate}"))
        .unwrap_or_default();
    let who = if row.in_subagent { " subagent" } else { "" };
    let consent = row
        .consent
        .map(|answer| format!(" (the user said {answer})"))
        .unwrap_or_default();
    let head = Row::of(Role::Strong, &row.tool)
        .and(Role::Warn, fate)
        .and(Role::Muted, consent)
        .and(Role::Gap, who);
    beside_or_under(head, &row.subject, width)
}

fn cells(cells: &[Cell], width: usize) -> Vec<Row> {
    if cells.is_empty() {
        return vec![Row::of(Role::Muted, "nothing")];
    }
    let rows = |(at, cell): (usize, &Cell)| {
        // An approval and its result mostly say the same.
        let repeated = cells
            .get(at + 1)
            .is_some_and(|next| next.detail == cell.detail && !cell.detail.ends_with(" ms"));
        beside_or_under(
            Row::of(Role::Accent, &cell.label),
            if repeated { "" } else { &cell.detail },
            width,
        )
    };
    cells.iter().enumerate().flat_map(rows).collect()
}

fn beside_or_under(head: Row, text: &str, width: usize) -> Vec<Row> {
    let text = Row::of(Role::Text, one_line(text));
    if text.width() == 0 || head.width() + text.width() < width {
        return vec![if text.width() == 0 {
            head
        } else {
            head.gap(1).join(text)
        }];
    }
    [head]
        .into_iter()
        .chain(text.lines_within(width, TALLEST))
        .collect()
}

/// Each way in which a row went wrong.
fn faults(row: &timeline::Row) -> Vec<Row> {
    let mut seen = BTreeSet::new();
    let wrong = row
        .marks
        .iter()
        .filter(|mark| seen.insert((&mark.ruling, &mark.field)));
    let line = |mark: &timeline::Mark| {
        let head = match &mark.ruling {
            Ruling::Kept => return None,
            Ruling::Excused(gap) => Row::of(Role::Gap, format!("known gap {gap}")),
            Ruling::Broken(rule) => Row::of(Role::Fail, format!("breaks the rule `{rule}`")),
        };
        Some(head.and(
            Role::Muted,
            if mark.field.is_empty() {
                String::new()
            } else {
                format!(" in {}", mark.field)
            },
        ))
    };
    wrong.filter_map(line).take(4).collect()
}
