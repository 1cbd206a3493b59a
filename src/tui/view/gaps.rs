//! Draws the Gaps screen. A gap is a known fault of Beacon or of an agent that does not fail a run.
//! The screen lists each one with its status in recent runs.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::base::app_directories::AppDirectories;
use crate::base::text::{one_line, pluralize};
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::tui::styling::{StyleRole, StyledLine};

const STATUS_COLUMN_WIDTH: usize = 10;

/// Draws a line for each gap, and further lines of detail for the selected one.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let border =
        PaneBorder::new("Known gaps", true).with_status(counts_label(state.gaps.loaded_entries()));
    let content_area = canvas.draw_pane(area, border);

    let loading_text = "Reading the recent runs…";
    let Some(gaps) =
        canvas.loaded_or_draw_placeholder(content_area, &state.gaps.entries, loading_text)
    else {
        return;
    };
    if gaps.is_empty() {
        canvas.draw_placeholder(content_area, "No gap is known, so nothing is excused.");
        return;
    }

    let directories = &state.environment.directories;
    // This includes two spaces before the reason.
    let id_width = gaps.iter().map(|gap| gap.id.len() + 2).max().unwrap_or(0);
    let list = ListWidget::new(&state.gaps.cursor, gaps.len(), true);
    canvas.draw_list(content_area, &list, |index| {
        let gap = &gaps[index];
        let title = status_and_id(gap, id_width);
        if index == state.gaps.cursor.index {
            let mut lines = vec![title];
            lines.extend(detail_lines(gap, directories, content_area.width.into()));
            lines
        } else {
            let reason = one_line(gap.reason.as_deref().unwrap_or_default());
            vec![title.append(StyleRole::Muted, reason)]
        }
    });
}

/// Returns a summary such as `2 fixed · 9 gaps`.
fn counts_label(gaps: &[GapListEntry]) -> StyledLine {
    let fixed_count = gaps
        .iter()
        .filter(|gap| gap.state == GapStatus::Fixed)
        .count();
    let mut label = StyledLine::default();
    if fixed_count > 0 {
        label = label.append(StyleRole::Pass, format!("{fixed_count} fixed · "));
    }
    label.append(StyleRole::Muted, pluralize(gaps.len(), "gap"))
}

fn status_and_id(gap: &GapListEntry, id_width: usize) -> StyledLine {
    let status_role = match gap.state {
        GapStatus::Fixed => StyleRole::Pass,
        GapStatus::Occurred => StyleRole::Gap,
        GapStatus::NotSeen | GapStatus::Dropped => StyleRole::Muted,
    };
    StyledLine::new(status_role, gap.state)
        .fit_to_width(STATUS_COLUMN_WIDTH)
        .concat(StyledLine::new(StyleRole::Text, &gap.id).fit_to_width(id_width))
}

/// Returns a gap's whole reason. If a scenario shows the gap, another line names that scenario,
/// the file that defines the gap, and the build with which it was last seen.
fn detail_lines(gap: &GapListEntry, directories: &AppDirectories, width: usize) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    if let Some(reason) = &gap.reason {
        lines.extend(wrap_under_id(StyleRole::Text, reason, width));
    }

    if let Some(scenario) = &gap.scenario {
        let source = match &gap.file {
            Some(file) => directories.abbreviate_path(file),
            None => "shipped".to_owned(),
        };
        let last_seen = match &gap.beacon {
            Some(build) => format!(" · last seen with {build}"),
            None => String::new(),
        };
        let origin = format!("{source} · shown by {scenario}{last_seen}");
        lines.extend(wrap_under_id(StyleRole::Muted, &origin, width));
    }
    lines
}

/// Wraps `text` to `width`, indented so that it lines up with the gaps' ids.
fn wrap_under_id(role: StyleRole, text: &str, width: usize) -> Vec<StyledLine> {
    StyledLine::default()
        .append_spaces(STATUS_COLUMN_WIDTH)
        .indent_wrapped_here()
        .append(role, one_line(text))
        .wrap(width)
}
