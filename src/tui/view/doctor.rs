//! The doctor's checks: one line while a run can start, and a box when it cannot or has the keys.

use ratatui::layout::{Margin, Rect};

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::base::text::one_line;
use crate::engine::doctor::{DoctorCheck, DoctorCheckName, DoctorCheckStatus};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{DashboardState, DoctorPaneState, RunScreenPane};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

pub fn preferred_height(state: &DashboardState) -> usize {
    match state.doctor.count_with_status(DoctorCheckStatus::Fail) {
        _ if state.focus == RunScreenPane::Doctor => state.doctor.checks.len().max(1) + 2,
        0 => 1,
        failures => failures.min(3) + 2,
    }
}

fn status(doctor: &DoctorPaneState) -> StyledLine {
    match doctor.count_with_status(DoctorCheckStatus::Fail) {
        1.. => StyledLine::new(StyleRole::Fail, "not ready"),
        0 if doctor.checks.is_empty() || doctor.checks.values().any(Option::is_none) => {
            StyledLine::new(StyleRole::Muted, "checking")
        }
        0 => StyledLine::new(StyleRole::Pass, "ready"),
    }
}

fn detail(check: &DoctorCheck) -> String {
    one_line(&replace_flags_with_settings(&check.detail))
}

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (doctor, focused, spinner) = (
        &canvas.state.doctor,
        canvas.has_focus(RunScreenPane::Doctor),
        canvas.spinner_glyph(),
    );
    let fix = doctor
        .most_severe_index()
        .map(|_| canvas.state.key_hint(KeyScope::Run, KeyAction::Fix, "fix"))
        .unwrap_or_default();
    if area.height == 1 {
        let warning = doctor
            .most_severe_index()
            .and_then(|index| doctor.checks.values().nth(index)?.as_ref());
        let others = doctor
            .count_with_status(DoctorCheckStatus::Warn)
            .checked_sub(1)
            .filter(|others| *others > 0);
        let warning = warning
            .map(|check| {
                StyledLine::new(StyleRole::Muted, " · ").append(StyleRole::Warn, detail(check))
            })
            .unwrap_or_default();
        let end = StyledLine::new(
            StyleRole::Muted,
            others
                .map(|others| format!(" +{others} more "))
                .unwrap_or_default(),
        )
        .append_spaces(1)
        .concat(fix);
        let line = area.inner(Margin::new(1, 0));
        return canvas.draw_row(
            line,
            StyledLine::new(StyleRole::Strong, "Doctor ")
                .concat(status(doctor))
                .concat(warning)
                .append_right_aligned(end, line.width.into()),
        );
    }
    let inside = canvas.draw_pane(
        area,
        PaneBorder::new("Doctor", focused)
            .with_status(status(doctor))
            .with_note(fix),
    );
    let name_width = doctor
        .checks
        .keys()
        .map(|name| name.to_string().len() + 1)
        .max()
        .unwrap_or(0);
    let row = |(name, check): (&DoctorCheckName, &Option<DoctorCheck>)| {
        let word = check
            .as_ref()
            .map_or(StyledLine::new(StyleRole::Accent, spinner), |check| {
                StyledLine::new(check.status, check.status)
            });
        let name = StyledLine::new(StyleRole::Text, name.to_string().replace('_', " "))
            .fit_to_width(name_width);
        word.fit_to_width(5).concat(name).append(
            StyleRole::Muted,
            check.as_ref().map(detail).unwrap_or_default(),
        )
    };
    if focused {
        let list = ListWidget::new(&doctor.cursor, doctor.checks.len(), focused);
        return canvas.draw_list(inside, &list, |index| {
            doctor.checks.iter().skip(index).take(1).map(row).collect()
        });
    }
    canvas.draw_rows(
        inside,
        doctor
            .checks
            .iter()
            .filter(|(_, check)| {
                check
                    .as_ref()
                    .is_some_and(|check| check.status == DoctorCheckStatus::Fail)
            })
            .map(row),
    );
}
