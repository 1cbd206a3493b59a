//! A bar for each action in the log, with what was sent beside it.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::bars::bar_length;
use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use crate::tui::state::{HistogramBar, JobDisplayState, RunListState, UnmetExpectationState};
use crate::tui::styling::{StyleRole, StyledLine};

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect, board: &RunListState, focused: bool) {
    let bars = board.histogram_bars();
    let logged = bars
        .iter()
        .fold(0_u64, |sum, bar| sum.saturating_add(bar.logged));
    let by_action = bars
        .iter()
        .filter_map(|bar| bar.sent)
        .reduce(u64::saturating_add);
    let sent = by_action.or_else(|| {
        board
            .histogram_jobs()
            .iter()
            .filter_map(|job| job.sent_count)
            .reduce(u64::saturating_add)
    });
    let status = match sent {
        _ if bars.is_empty() => StyledLine::default(),
        Some(sent) => StyledLine::new(StyleRole::Muted, format!("{sent} sent · "))
            .append(StyleRole::Logged, format!("{logged} logged")),
        None => StyledLine::new(StyleRole::Logged, format!("{logged} logged")),
    };
    let subject = match board.histogram_jobs() {
        [] => "",
        [_, _, ..] => "whole batch",
        [_] if board.jobs.len() == 1 => "",
        [JobDisplayState { scenario, .. }] => scenario,
    };
    let mut inside = canvas.draw_pane(
        area,
        PaneBorder::new("Events", focused)
            .with_status(status)
            .with_note(StyledLine::new(StyleRole::Muted, subject)),
    );
    if bars.is_empty() {
        let ended = board.selected().is_some_and(JobDisplayState::has_ended);
        return canvas.draw_placeholder(
            inside,
            if ended {
                "Nothing was logged."
            } else {
                "What Beacon logs is counted here."
            },
        );
    }
    if board.histogram_by_time {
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
        StyledLine::new(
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
        let head = ["sent", "logged"].iter().fold(
            StyledLine::default().append_spaces(name_width),
            |row, title| row.concat(count(StyleRole::Muted, title, title)),
        );
        canvas.draw_row(split_off_top(&mut inside, 1), head);
    }
    let selected = focused.then(|| board.selected_bar_index(&bars));
    let list = ListWidget {
        selected,
        highlight_width: saturating_u16(name_width),
        ..ListWidget::new(&board.histogram_cursor, bars.len(), focused)
    };
    canvas.draw_list(inside, &list, |index| {
        let bar = &bars[index];
        let lost = bar.expectation == UnmetExpectationState::Missing || bar.sent > Some(bar.logged);
        let name = if bar.action.is_empty() {
            "(none)"
        } else {
            &bar.action
        };
        let mut row = StyledLine::new(
            if lost {
                StyleRole::Fail
            } else {
                StyleRole::Text
            },
            name,
        )
        .fit_to_width(name_width);
        if by_action.is_some() {
            row = row.concat(count(
                StyleRole::Muted,
                &bar.sent.map_or("-".into(), |sent| sent.to_string()),
                "sent",
            ));
            row = row.append(StyleRole::Muted, if headed { "" } else { " →" });
        }
        row = row
            .concat(count(
                if lost {
                    StyleRole::Fail
                } else {
                    StyleRole::Strong
                },
                &bar.logged.to_string(),
                "logged",
            ))
            .append_spaces(1);
        let room = width.saturating_sub(row.width());
        vec![row.concat(picture(bar, most, room))]
    });
}

fn draw_over_time(canvas: &mut DashboardCanvas<'_>, area: Rect, board: &RunListState) {
    let stretches = board.time_buckets(area.height.into());
    let most = stretches
        .iter()
        .map(|(_, events)| *events)
        .max()
        .unwrap_or(0);
    let row = |(start, events): (i64, u64)| {
        let row = StyledLine::new(StyleRole::Muted, format!("{start:>4} s"))
            .append(StyleRole::Strong, format!(" {events:>5} "));
        let room = usize::from(area.width).saturating_sub(row.width());
        row.append(
            StyleRole::Logged,
            "■".repeat(bar_length(events, most, room)),
        )
    };
    canvas.draw_rows(area, stretches.into_iter().map(row));
}

/// Solid for what was logged, and shaded for what was sent beyond that.
fn picture(bar: &HistogramBar, most: u64, room: usize) -> StyledLine {
    let word = match bar.expectation {
        UnmetExpectationState::NotApplicable => StyledLine::default(),
        UnmetExpectationState::Pending => StyledLine::new(StyleRole::Muted, "○ expected"),
        UnmetExpectationState::Missing => StyledLine::new(StyleRole::Fail, "✗ missing"),
    };
    let room = room.saturating_sub(if bar.expectation == UnmetExpectationState::NotApplicable {
        0
    } else {
        word.width() + 1
    });
    let (logged, sent) = (
        bar_length(bar.logged, most, room),
        bar_length(bar.sent.unwrap_or(0), most, room),
    );
    let row = StyledLine::new(StyleRole::Logged, "■".repeat(logged))
        .append(StyleRole::Sent, "░".repeat(sent.saturating_sub(logged)));
    let space =
        usize::from(row.width() > 0 && bar.expectation != UnmetExpectationState::NotApplicable);
    row.append_spaces(space).concat(word)
}
