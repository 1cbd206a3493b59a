//! The doctor's checks.

use ratatui::layout::Rect;

use super::canvas::{Canvas, Chrome, List, hint};
use crate::doctor::{Check, CheckName, Status};
use crate::text::{count, one_line};
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Doctor, Pane};

/// The rows that it needs when the checks that passed share one.
pub fn brief_height(doctor: &Doctor) -> usize {
    doctor.with(Status::Warn) + doctor.with(Status::Fail) + 1
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (doctor, focused, spinner) = (&canvas.state.doctor, canvas.has_focus(Pane::Doctor), canvas.spinner());
    let status = match doctor.with(Status::Fail) {
        _ if doctor.examining || doctor.checks.is_empty() => Row::of(Role::Muted, "checking"),
        0 => Row::of(Role::Pass, "ready"),
        _ => Row::of(Role::Fail, "not ready"),
    };
    let note = doctor.gravest().map(|_| hint(Scope::Run, Action::Fix, "fix")).unwrap_or_default();
    let inside = canvas.pane(area, Chrome::new("Doctor", focused).status(status).note(note));
    let name_width = doctor.checks.keys().map(|name| name.to_string().len() + 1).max().unwrap_or(0);
    let row = |(name, check): (&CheckName, &Option<Check>)| {
        let word = check.as_ref().map_or(Row::of(Role::Accent, spinner), |check| Row::of(check.status, check.status));
        let detail = check.as_ref().filter(|_| usize::from(inside.width) >= name_width + 17);
        let row = word.fit(5).join(Row::of(Role::Text, name).fit(name_width));
        row.and(Role::Muted, detail.map(|check| one_line(&check.detail)).unwrap_or_default())
    };
    if focused || doctor.checks.len() <= inside.height.into() {
        let list = List::new(&doctor.cursor, doctor.checks.len(), focused);
        let list = List { selected: list.selected.filter(|_| focused), ..list };
        return canvas.list(inside, &list, |index| doctor.checks.iter().skip(index).take(1).map(row).collect());
    }
    let with =
        |status| doctor.checks.iter().filter(move |(_, check)| check.as_ref().is_some_and(|it| it.status == status));
    let waiting = doctor.checks.values().filter(|check| check.is_none()).count();
    let mut rest = Row::of(Role::Pass, "ok").fit(5).and(Role::Muted, count(doctor.with(Status::Ok), "check"));
    if waiting > 0 {
        rest = rest.and(Role::Accent, format!("  {spinner} {waiting} to go"));
    }
    canvas.rows(inside, with(Status::Fail).chain(with(Status::Warn)).map(row).chain([rest]));
}
