//! The lines of a run's file, and the selected one as JSON.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::base::text::pluralize;
use crate::store::history::run_name;
use crate::tui::state::{LogIndexEntry, LogPageState};
use crate::tui::styling::{StyleRole, StyledLine};

/// From this width, the list and the event stand side by side.
const WIDE: u16 = 130;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect, log: &LogPageState) {
    if area.width >= WIDE {
        let [list, event] = Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
        draw_list(canvas, list, log);
        draw_event(canvas, event, log);
    } else if log.is_viewer_focused {
        draw_event(canvas, area, log);
    } else {
        draw_list(canvas, area, log);
    }
}

fn selected_run_note(log: &LogPageState) -> StyledLine {
    let run = log
        .selected()
        .zip(log.index())
        .map(|(line, index)| run_name(&index.runs[line.run_index].path));
    StyledLine::new(StyleRole::Muted, run.unwrap_or_default())
}

fn draw_list(canvas: &mut DashboardCanvas<'_>, area: Rect, log: &LogPageState) {
    let status = log.index().map(|index| match log.visible_count() {
        shown if shown < index.total_lines => {
            format!("{shown} of {}", pluralize(index.total_lines, "line"))
        }
        _ => pluralize(index.total_lines, "line"),
    });
    let action = StyledLine::new(
        StyleRole::Text,
        log.query.action.as_deref().unwrap_or_default(),
    );
    let chrome = PaneBorder::new(log.query.file, !log.is_viewer_focused)
        .with_subtitle(action)
        .with_filter(&log.filter);
    let inside = canvas.draw_pane(
        area,
        chrome
            .with_status(StyledLine::new(
                StyleRole::Muted,
                status.unwrap_or_default(),
            ))
            .with_note(selected_run_note(log)),
    );
    let Some(index) = canvas.loaded_or_draw_placeholder(inside, &log.index, "Reading…") else {
        return;
    };
    if log.visible_count() == 0 {
        return canvas.draw_placeholder(
            inside,
            if index.total_lines == 0 {
                "It is empty."
            } else {
                "No line matches."
            },
        );
    }
    let digits = index
        .lines
        .last()
        .map_or(0, |line| line.line_number.to_string().len())
        .max(3);
    let row = |line: &LogIndexEntry| {
        let mut row = StyledLine::default();
        if index.runs.len() > 1 {
            row = StyledLine::new(StyleRole::Text, index.runs[line.run_index].scenario_id())
                .fit_to_width(12)
                .append_spaces(1);
        }
        let row = row
            .append(
                StyleRole::Muted,
                format!("{:>digits$} {}", line.line_number, line.time),
            )
            .append_spaces(1);
        row.concat(StyledLine::new(StyleRole::Accent, &line.action).fit_to_width(18))
            .append_spaces(1)
            .append(StyleRole::Text, &line.summary)
    };
    canvas.draw_list(
        inside,
        &ListWidget::new(&log.cursor, log.visible_count(), !log.is_viewer_focused),
        |at| log.get(at).map(row).into_iter().collect(),
    );
}

fn draw_event(canvas: &mut DashboardCanvas<'_>, area: Rect, log: &LogPageState) {
    let record = log.viewer.iter().flatten().next();
    let title = record.map_or(log.query.file.to_owned(), |record| {
        format!("{}:{}", log.query.file, record.line_number)
    });
    let action = StyledLine::new(
        StyleRole::Text,
        log.selected().map_or("", |line| &line.action),
    );
    let status = match record
        .filter(|_| !log.search.is_empty())
        .map(|record| record.matching_rows(log.search.text()).len())
    {
        Some(0) => StyledLine::new(StyleRole::Warn, "no match"),
        Some(lines) => {
            StyledLine::new(StyleRole::Muted, format!("in {}", pluralize(lines, "line")))
        }
        None => StyledLine::default(),
    };
    let chrome = PaneBorder::new(title, log.is_viewer_focused)
        .with_subtitle(action)
        .with_filter(&log.search)
        .with_status(status)
        .with_note(selected_run_note(log));
    let mut inside = canvas.draw_pane(area, chrome);
    if canvas
        .loaded_or_draw_placeholder(inside, &log.index, "Reading…")
        .is_none()
        || log.visible_count() == 0
    {
        return;
    }
    let Some(record) = canvas.loaded_or_draw_placeholder(inside, &log.viewer, "Reading…") else {
        return;
    };
    if let Some(field) = &record.missing_field {
        canvas.draw_row(
            split_off_top(&mut inside, 1),
            StyledLine::new(StyleRole::Mark, field).append(StyleRole::Fail, " is not in this line"),
        );
    }
    canvas.draw_pager_with_search(
        inside,
        &record.pager,
        log.search.text(),
        record.highlighted_row,
    );
}
