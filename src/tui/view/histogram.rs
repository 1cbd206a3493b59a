//! A bar for each action in the log, with what was sent beside it.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::bars::length;
use super::canvas::{Canvas, Chrome, List, columns, cut_top};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Bar, Board, Job, Wanted};

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, board: &Board, focused: bool) {
    let bars = board.bars();
    let logged = bars
        .iter()
        .fold(0_u64, |sum, bar| sum.saturating_add(bar.logged));
    let by_action = bars
        .iter()
        .filter_map(|bar| bar.sent)
        .reduce(u64::saturating_add);
    let sent = by_action.or_else(|| {
        board
            .counted()
            .iter()
            .filter_map(|job| job.sent)
            .reduce(u64::saturating_add)
    });
    let status = match sent {
        _ if bars.is_empty() => Row::default(),
        Some(sent) => Row::of(Role::Muted, format!("{sent} sent · "))
            .and(Role::Logged, format!("{logged} logged")),
        None => Row::of(Role::Logged, format!("{logged} logged")),
    };
    let subject = match board.counted() {
        [] => "",
        [_, _, ..] => "whole batch",
        [_] if board.jobs.len() == 1 => "",
        [Job { scenario, .. }] => scenario,
    };
    let mut inside = canvas.pane(
        area,
        Chrome::new("Events", focused)
            .status(status)
            .note(Row::of(Role::Muted, subject)),
    );
    if bars.is_empty() {
        let ended = board.selected().is_some_and(Job::has_ended);
        return canvas.empty(
            inside,
            if ended {
                "Nothing was logged."
            } else {
                "What Beacon logs is counted here."
            },
        );
    }
    if board.over_time {
        return draw_over_time(canvas, inside, board);
    }
    let most = bars
        .iter()
        .map(|bar| bar.logged.max(bar.sent.unwrap_or(0)))
        .max()
        .unwrap_or(0);
    let headed = by_action.is_some() && usize::from(inside.height) > bars.len().min(5);
    let digits = most.to_string().len();
    let width = usize::from(inside.width);
    let name_width = bars
        .iter()
        .map(|bar| bar.action.width())
        .max()
        .unwrap_or(0)
        .clamp(6, (width / 2).max(6));
    let count = |role, text: &str, title: &str| {
        Row::of(
            role,
            format!(
                " {text:>0$}",
                if headed {
                    digits.max(title.len())
                } else {
                    digits
                }
            ),
        )
    };
    if headed {
        let head = ["sent", "logged"]
            .iter()
            .fold(Row::default().gap(name_width), |row, title| {
                row.join(count(Role::Muted, title, title))
            });
        canvas.row(cut_top(&mut inside, 1), head);
    }
    let selected = focused.then(|| board.bar_index(&bars));
    let list = List {
        selected,
        reach: columns(name_width),
        ..List::new(&board.bars_cursor, bars.len(), focused)
    };
    canvas.list(inside, &list, |index| {
        let bar = &bars[index];
        let lost = bar.wanted == Wanted::Missing || bar.sent > Some(bar.logged);
        let name = if bar.action.is_empty() {
            "(none)"
        } else {
            &bar.action
        };
        let mut row = Row::of(if lost { Role::Fail } else { Role::Text }, name).fit(name_width);
        if by_action.is_some() {
            row = row.join(count(
                Role::Muted,
                &bar.sent.map_or("-".into(), |sent| sent.to_string()),
                "sent",
            ));
            row = row.and(Role::Muted, if headed { "" } else { " →" });
        }
        row = row
            .join(count(
                if lost { Role::Fail } else { Role::Strong },
                &bar.logged.to_string(),
                "logged",
            ))
            .gap(1);
        let room = width.saturating_sub(row.width());
        vec![row.join(picture(bar, most, room))]
    });
}

fn draw_over_time(canvas: &mut Canvas<'_>, area: Rect, board: &Board) {
    let stretches = board.over_time(area.height.into());
    let most = stretches
        .iter()
        .map(|(_, events)| *events)
        .max()
        .unwrap_or(0);
    let row = |(start, events): (i64, u64)| {
        let row = Row::of(Role::Muted, format!("{start:>4} s"))
            .and(Role::Strong, format!(" {events:>5} "));
        let room = usize::from(area.width).saturating_sub(row.width());
        row.and(Role::Logged, "■".repeat(length(events, most, room)))
    };
    canvas.rows(area, stretches.into_iter().map(row));
}

/// Solid for what was logged, and shaded for what was sent beyond that.
fn picture(bar: &Bar, most: u64, room: usize) -> Row {
    let word = match bar.wanted {
        Wanted::No => Row::default(),
        Wanted::Awaited => Row::of(Role::Muted, "○ expected"),
        Wanted::Missing => Row::of(Role::Fail, "✗ missing"),
    };
    let room = room.saturating_sub(if bar.wanted == Wanted::No {
        0
    } else {
        word.width() + 1
    });
    let (logged, sent) = (
        length(bar.logged, most, room),
        length(bar.sent.unwrap_or(0), most, room),
    );
    let row = Row::of(Role::Logged, "■".repeat(logged))
        .and(Role::Sent, "░".repeat(sent.saturating_sub(logged)));
    let space = usize::from(row.width() > 0 && bar.wanted != Wanted::No);
    row.gap(space).join(word)
}
