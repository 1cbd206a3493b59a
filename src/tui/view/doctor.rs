//! Draws the Doctor pane, which shows the checks of whether this machine is ready for a run.
//!
//! The pane is a single line while no check fails. It grows to a box that lists the failed checks,
//! and lists every check while it has the focus.

use ratatui::layout::{Margin, Rect};
use unicode_width::UnicodeWidthStr;

use super::canvas::{DashboardCanvas, ListWidget, PANE_FRAME_HEIGHT, PaneBorder};
use crate::base::text::one_line;
use crate::engine::doctor::{DoctorCheck, DoctorCheckName, DoctorCheckStatus};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardState, DoctorPaneState, RunScreenPane};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

/// While the pane does not have the focus, it makes room for at most this many failed checks.
const MAX_UNFOCUSED_FAILURES: usize = 3;
const STATUS_COLUMN_WIDTH: usize = 5;

/// Returns the number of rows that the pane needs, including any border.
pub fn preferred_height(state: &DashboardState) -> usize {
    if state.focus == RunScreenPane::Doctor {
        return state.doctor.checks.len().max(1) + PANE_FRAME_HEIGHT;
    }
    match state.doctor.count_with_status(DoctorCheckStatus::Fail) {
        0 => 1,
        failure_count => failure_count.min(MAX_UNFOCUSED_FAILURES) + PANE_FRAME_HEIGHT,
    }
}

/// Draws the one-line summary if `area` is one row high, and the box of checks otherwise.
pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    if area.height == 1 {
        draw_summary_line(canvas, area);
    } else {
        draw_check_list(canvas, area);
    }
}

/// Draws the overall status, the most severe check's message, and the number of other warnings.
fn draw_summary_line(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let doctor = &canvas.state.doctor;

    let mut right_label = StyledLine::default();
    let warning_count = doctor.count_with_status(DoctorCheckStatus::Warn);
    // The summary already shows one warning. If a check fails, the pane is normally a box instead.
    if warning_count > 1 {
        right_label =
            right_label.append(StyleRole::Muted, format!(" +{} more ", warning_count - 1));
    }
    right_label = right_label
        .append_spaces(1)
        .concat(fix_key_hint(canvas.state));

    let line_area = area.inner(Margin::new(1, 0));
    let mut summary = StyledLine::new(StyleRole::Strong, "Doctor ").concat(readiness_label(doctor));
    if let Some(index) = doctor.most_severe_index()
        && let Some(Some(check)) = doctor.checks.values().nth(index)
    {
        summary = summary.append(StyleRole::Muted, " · ");
        let used_width = summary.width() + right_label.width() + 1;
        let spare_width = usize::from(line_area.width).saturating_sub(used_width);
        summary = summary.append(
            StyleRole::Warn,
            first_clause_if_long(&check_message(check), spare_width),
        );
    }
    let line = summary.append_right_aligned(right_label, line_area.width.into());
    canvas.draw_row(line_area, line);
}

/// Shortens a message that is wider than `width` to what comes before its details.
fn first_clause_if_long(message: &str, width: usize) -> &str {
    if message.width() <= width {
        return message;
    }
    let clause_ends = [": ", "; ", ", "].map(|separator| message.find(separator));
    let end = clause_ends.into_iter().flatten().min();
    end.map_or(message, |end| &message[..end])
}

/// Draws a box with all checks if the pane has the focus, and with the failed ones otherwise.
fn draw_check_list(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let doctor = &canvas.state.doctor;
    let is_focused = canvas.has_focus(RunScreenPane::Doctor);
    let border = PaneBorder::new("Doctor", is_focused)
        .with_status(readiness_label(doctor))
        .with_note(fix_key_hint(canvas.state));
    let content_area = canvas.draw_pane(area, border);

    let spinner = canvas.spinner_glyph();
    // The extra column is the space before the message.
    let name_widths = doctor.checks.keys().map(|name| name.to_string().len() + 1);
    let name_width = name_widths.max().unwrap_or(0);

    if is_focused {
        let list = ListWidget::new(&doctor.cursor, doctor.checks.len(), true);
        canvas.draw_list(content_area, &list, |index| {
            match doctor.checks.iter().nth(index) {
                Some((name, check)) => vec![check_line(*name, check.as_ref(), name_width, spinner)],
                None => Vec::new(),
            }
        });
    } else {
        let failure_lines = doctor
            .checks
            .iter()
            .filter(|(_, check)| has_failed(check.as_ref()))
            .map(|(name, check)| check_line(*name, check.as_ref(), name_width, spinner));
        canvas.draw_rows(content_area, failure_lines);
    }
}

/// Whether a check has finished and failed. `None` stands for one that is still running.
fn has_failed(check: Option<&DoctorCheck>) -> bool {
    check.is_some_and(|check| check.status == DoctorCheckStatus::Fail)
}

/// Returns a check's status, name and message. If `check` is `None`, it is still running and gets
/// the spinner.
fn check_line(
    name: DoctorCheckName,
    check: Option<&DoctorCheck>,
    name_width: usize,
    spinner: &str,
) -> StyledLine {
    let status = match check {
        Some(check) => StyledLine::new(check.status, check.status),
        None => StyledLine::new(StyleRole::Accent, spinner),
    };
    let name = StyledLine::new(StyleRole::Text, name.to_string().replace('_', " "));
    let message = check.map(check_message).unwrap_or_default();
    status
        .fit_to_width(STATUS_COLUMN_WIDTH)
        .concat(name.fit_to_width(name_width))
        .append(StyleRole::Muted, message)
}

/// Returns `not ready`, `checking` or `ready`, for all the checks together.
fn readiness_label(doctor: &DoctorPaneState) -> StyledLine {
    if doctor.count_with_status(DoctorCheckStatus::Fail) > 0 {
        StyledLine::new(StyleRole::Fail, "not ready")
    } else if doctor.checks.is_empty() || doctor.checks.values().any(Option::is_none) {
        StyledLine::new(StyleRole::Muted, "checking")
    } else {
        StyledLine::new(StyleRole::Pass, "ready")
    }
}

/// Returns the hint for the key that offers a fix, or an empty line if no check failed or warned.
fn fix_key_hint(state: &DashboardState) -> StyledLine {
    if state.doctor.most_severe_index().is_none() {
        return StyledLine::default();
    }
    state.key_hint(KeyScope::Run, KeyAction::Fix, "fix")
}

/// Returns what a check found, on one line, naming settings instead of command-line flags.
fn check_message(check: &DoctorCheck) -> String {
    one_line(&replace_flags_with_settings(&check.detail))
}
