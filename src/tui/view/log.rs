//! The lines of a run's file, and the selected one as JSON.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, Chrome, List, cut_top};
use crate::base::text::count;
use crate::store::history::name_of;
use crate::tui::look::{Role, Row};
use crate::tui::state::{LogLine, LogPage};

/// From this width, the list and the event stand side by side.
const WIDE: u16 = 130;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, log: &LogPage) {
    if area.width >= WIDE {
        let [list, event] = Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
        draw_list(canvas, list, log);
        draw_event(canvas, event, log);
    } else if log.reading {
        draw_event(canvas, area, log);
    } else {
        draw_list(canvas, area, log);
    }
}

fn run_name(log: &LogPage) -> Row {
    let run = log
        .selected()
        .zip(log.index())
        .map(|(line, index)| name_of(&index.runs[line.run].path));
    Row::of(Role::Muted, run.unwrap_or_default())
}

fn draw_list(canvas: &mut Canvas<'_>, area: Rect, log: &LogPage) {
    let status = log.index().map(|index| match log.count() {
        shown if shown < index.total => format!("{shown} of {}", count(index.total, "line")),
        _ => count(index.total, "line"),
    });
    let action = Row::of(
        Role::Text,
        log.excerpt.action.as_deref().unwrap_or_default(),
    );
    let chrome = Chrome::new(log.excerpt.file, !log.reading)
        .about(action)
        .filtered(&log.filter);
    let inside = canvas.pane(
        area,
        chrome
            .status(Row::of(Role::Muted, status.unwrap_or_default()))
            .note(run_name(log)),
    );
    let Some(index) = canvas.awaited(inside, &log.index, "Reading…") else {
        return;
    };
    if log.count() == 0 {
        return canvas.empty(
            inside,
            if index.total == 0 {
                "It is empty."
            } else {
                "No line matches."
            },
        );
    }
    let digits = index
        .lines
        .last()
        .map_or(0, |line| line.number.to_string().len())
        .max(3);
    let row = |line: &LogLine| {
        let mut row = Row::default();
        if index.runs.len() > 1 {
            row = Row::of(Role::Text, index.runs[line.run].scenario_id())
                .fit(12)
                .gap(1);
        }
        let row = row
            .and(
                Role::Muted,
                format!("{:>digits$} {}", line.number, line.time),
            )
            .gap(1);
        row.join(Row::of(Role::Accent, &line.action).fit(18))
            .gap(1)
            .and(Role::Text, &line.summary)
    };
    canvas.list(
        inside,
        &List::new(&log.cursor, log.count(), !log.reading),
        |at| log.get(at).map(row).into_iter().collect(),
    );
}

fn draw_event(canvas: &mut Canvas<'_>, area: Rect, log: &LogPage) {
    let record = log.record.iter().flatten().next();
    let title = record.map_or(log.excerpt.file.to_owned(), |record| {
        format!("{}:{}", log.excerpt.file, record.number)
    });
    let action = Row::of(Role::Text, log.selected().map_or("", |line| &line.action));
    let status = match record
        .filter(|_| !log.search.is_empty())
        .map(|record| record.matches(log.search.text()).len())
    {
        Some(0) => Row::of(Role::Warn, "no match"),
        Some(lines) => Row::of(Role::Muted, format!("in {}", count(lines, "line"))),
        None => Row::default(),
    };
    let chrome = Chrome::new(title, log.reading)
        .about(action)
        .filtered(&log.search)
        .status(status)
        .note(run_name(log));
    let mut inside = canvas.pane(area, chrome);
    if canvas.awaited(inside, &log.index, "Reading…").is_none() || log.count() == 0 {
        return;
    }
    let Some(record) = canvas.awaited(inside, &log.record, "Reading…") else {
        return;
    };
    if let Some(field) = &record.absent {
        canvas.row(
            cut_top(&mut inside, 1),
            Row::of(Role::Mark, field).and(Role::Fail, " is not in this line"),
        );
    }
    canvas.pager_with(inside, &record.text, log.search.text(), record.at);
}
