//! The doctor's checks: one line while a run can start, and a box when it cannot or has the keys.

use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Chrome, List};
use crate::base::text::one_line;
use crate::engine::doctor::{Check, CheckName, Status};
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row, without_flags};
use crate::tui::state::{Doctor, Pane, State};

pub fn wanted_height(state: &State) -> usize {
    match state.doctor.with(Status::Fail) {
        _ if state.focus == Pane::Doctor => state.doctor.checks.len().max(1) + 2,
        0 => 1,
        failures => failures.min(3) + 2,
    }
}

fn status(doctor: &Doctor) -> Row {
    match doctor.with(Status::Fail) {
        1.. => Row::of(Role::Fail, "not ready"),
        0 if doctor.checks.is_empty() || doctor.checks.values().any(Option::is_none) => {
            Row::of(Role::Muted, "checking")
        }
        0 => Row::of(Role::Pass, "ready"),
    }
}

fn detail(check: &Check) -> String {
    one_line(&without_flags(&check.detail))
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (doctor, focused, spinner) = (
        &canvas.state.doctor,
        canvas.has_focus(Pane::Doctor),
        canvas.spinner(),
    );
    let fix = doctor
        .gravest()
        .map(|_| canvas.state.hint(Scope::Run, Action::Fix, "fix"))
        .unwrap_or_default();
    if area.height == 1 {
        let warning = doctor
            .gravest()
            .and_then(|index| doctor.checks.values().nth(index)?.as_ref());
        let others = doctor
            .with(Status::Warn)
            .checked_sub(1)
            .filter(|others| *others > 0);
        let warning = warning
            .map(|check| Row::of(Role::Muted, " · ").and(Role::Warn, detail(check)))
            .unwrap_or_default();
        let end = Row::of(
            Role::Muted,
            others
                .map(|others| format!(" +{others} more "))
                .unwrap_or_default(),
        )
        .gap(1)
        .join(fix);
        let line = area.inner(Margin::new(1, 0));
        return canvas.row(
            line,
            Row::of(Role::Strong, "Doctor ")
                .join(status(doctor))
                .join(warning)
                .spread(end, line.width.into()),
        );
    }
    let inside = canvas.pane(
        area,
        Chrome::new("Doctor", focused)
            .status(status(doctor))
            .note(fix),
    );
    let name_width = doctor
        .checks
        .keys()
        .map(|name| name.to_string().len() + 1)
        .max()
        .unwrap_or(0);
    let row = |(name, check): (&CheckName, &Option<Check>)| {
        let word = check
            .as_ref()
            .map_or(Row::of(Role::Accent, spinner), |check| {
                Row::of(check.status, check.status)
            });
        let name = Row::of(Role::Text, name.to_string().replace('_', " ")).fit(name_width);
        word.fit(5)
            .join(name)
            .and(Role::Muted, check.as_ref().map(detail).unwrap_or_default())
    };
    if focused {
        let list = List::new(&doctor.cursor, doctor.checks.len(), focused);
        return canvas.list(inside, &list, |index| {
            doctor.checks.iter().skip(index).take(1).map(row).collect()
        });
    }
    canvas.rows(
        inside,
        doctor
            .checks
            .iter()
            .filter(|(_, check)| {
                check
                    .as_ref()
                    .is_some_and(|check| check.status == Status::Fail)
            })
            .map(row),
    );
}
