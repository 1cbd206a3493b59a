//! Draws the Log page, which browses a JSON Lines file of one or more runs, such as Beacon's log.
//! One pane lists the file's lines, and a viewer shows the selected line as formatted JSON.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::base::text::pluralize;
use crate::store::history::run_name;
use crate::tui::state::{JsonViewerState, LogIndexEntry, LogPageIndex, LogPageState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The list and the viewer are shown side by side if the page is at least this wide.
const MIN_WIDTH_FOR_BOTH_PANES: u16 = 130;
const SCENARIO_COLUMN_WIDTH: usize = 12;
const MIN_LINE_NUMBER_WIDTH: usize = 3;
const ACTION_COLUMN_WIDTH: usize = 18;
const LOADING_TEXT: &str = "Reading…";

/// Draws both panes if there is room, and otherwise the one that has the focus.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect, page: &LogPageState) {
    if area.width >= MIN_WIDTH_FOR_BOTH_PANES {
        let [list_area, viewer_area] = Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
        draw_list_pane(canvas, list_area, page);
        draw_viewer_pane(canvas, viewer_area, page);
    } else if page.is_viewer_focused {
        draw_viewer_pane(canvas, area, page);
    } else {
        draw_list_pane(canvas, area, page);
    }
}

fn draw_list_pane(canvas: &mut DashboardCanvas<'_>, area: Rect, page: &LogPageState) {
    let is_focused = !page.is_viewer_focused;
    let action_filter = page.query.action.as_deref().unwrap_or_default();
    let border = PaneBorder::new(page.query.file, is_focused)
        .with_subtitle(StyledLine::new(StyleRole::Text, action_filter))
        .with_filter(&page.filter)
        .with_status(line_count_label(page))
        .with_note(selected_run_label(page));
    let content_area = canvas.draw_pane(area, border);

    let Some(log_index) =
        canvas.loaded_or_draw_placeholder(content_area, &page.index, LOADING_TEXT)
    else {
        return;
    };
    if page.visible_count() == 0 {
        let placeholder = if log_index.total_lines == 0 {
            "The file is empty."
        } else {
            "No line matches."
        };
        canvas.draw_placeholder(content_area, placeholder);
        return;
    }

    let last_line_number = log_index.lines.last().map_or(0, |entry| entry.line_number);
    let number_width = last_line_number
        .to_string()
        .len()
        .max(MIN_LINE_NUMBER_WIDTH);
    let list = ListWidget::new(&page.cursor, page.visible_count(), is_focused);
    canvas.draw_list(content_area, &list, |index| {
        match page.visible_entry(index) {
            Some(entry) => vec![entry_line(log_index, entry, number_width)],
            None => Vec::new(),
        }
    });
}

/// Returns an entry's line number, time, action and summary. If the page covers several runs, the
/// entry's scenario comes first.
fn entry_line(log_index: &LogPageIndex, entry: &LogIndexEntry, number_width: usize) -> StyledLine {
    let mut line = StyledLine::default();
    if log_index.runs.len() > 1 {
        let scenario_id = log_index.runs[entry.run_index].scenario_id();
        line = StyledLine::new(StyleRole::Text, scenario_id)
            .fit_to_width(SCENARIO_COLUMN_WIDTH)
            .append_spaces(1);
    }

    let number_and_time = format!("{:>number_width$} {}", entry.line_number, entry.time);
    let action = StyledLine::new(StyleRole::Accent, &entry.action);
    line.append(StyleRole::Muted, number_and_time)
        .append_spaces(1)
        .concat(action.fit_to_width(ACTION_COLUMN_WIDTH))
        .append_spaces(1)
        .append(StyleRole::Text, &entry.summary)
}

/// Returns a count such as `3 of 40 lines`, or an empty line until the file has been read.
fn line_count_label(page: &LogPageState) -> StyledLine {
    let Some(log_index) = page.loaded_index() else {
        return StyledLine::default();
    };
    let total = pluralize(log_index.total_lines, "line");
    let visible_count = page.visible_count();
    if visible_count < log_index.total_lines {
        StyledLine::new(StyleRole::Muted, format!("{visible_count} of {total}"))
    } else {
        StyledLine::new(StyleRole::Muted, total)
    }
}

/// Returns the name of the run that the selected line belongs to, or an empty line if none is
/// selected.
fn selected_run_label(page: &LogPageState) -> StyledLine {
    if let Some(entry) = page.selected()
        && let Some(log_index) = page.loaded_index()
    {
        let run = &log_index.runs[entry.run_index];
        return StyledLine::new(StyleRole::Muted, run_name(&run.path));
    }
    StyledLine::default()
}

fn draw_viewer_pane(canvas: &mut DashboardCanvas<'_>, area: Rect, page: &LogPageState) {
    let mut content_area = canvas.draw_pane(area, viewer_border(page));

    let log_index = canvas.loaded_or_draw_placeholder(content_area, &page.index, LOADING_TEXT);
    if log_index.is_none() || page.visible_count() == 0 {
        return;
    }
    let Some(viewer) = canvas.loaded_or_draw_placeholder(content_area, &page.viewer, LOADING_TEXT)
    else {
        return;
    };

    if let Some(field) = &viewer.missing_field {
        let notice =
            StyledLine::new(StyleRole::Mark, field).append(StyleRole::Fail, " is not in this line");
        canvas.draw_row(split_off_top(&mut content_area, 1), notice);
    }
    canvas.draw_pager_with_search(
        content_area,
        &viewer.pager,
        page.search.text(),
        viewer.highlighted_row,
    );
}

/// Returns a border with the file and line number, the event's action, the search and its number of
/// matches, and the run's name.
fn viewer_border(page: &LogPageState) -> PaneBorder {
    let file = page.query.file;
    let border = match &page.viewer {
        Some(Ok(viewer)) => {
            let title = format!("{file}:{}", viewer.line_number);
            PaneBorder::new(title, page.is_viewer_focused)
                .with_status(match_count_label(viewer, page.search.text()))
        }
        _ => PaneBorder::new(file, page.is_viewer_focused),
    };

    let action = page.selected().map_or("", |entry| &entry.action);
    border
        .with_subtitle(StyledLine::new(StyleRole::Text, action))
        .with_filter(&page.search)
        .with_note(selected_run_label(page))
}

/// Returns how many of the viewer's lines contain `search_text`, or an empty line if that is empty.
fn match_count_label(viewer: &JsonViewerState, search_text: &str) -> StyledLine {
    if search_text.is_empty() {
        return StyledLine::default();
    }
    match viewer.matching_rows(search_text).len() {
        0 => StyledLine::new(StyleRole::Warn, "no match"),
        count => StyledLine::new(StyleRole::Muted, format!("in {}", pluralize(count, "line"))),
    }
}
