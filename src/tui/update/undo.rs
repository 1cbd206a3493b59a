//! Takes back the last accepting of conventions or dropping of gaps, after asking.

use super::context::UpdateContext;
use super::dialog;
use crate::base::error::Result;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, UndoStep};
use crate::tui::styling::{StyleRole, StyledLine};

pub(super) fn ask_to_undo(context: &mut UpdateContext<'_>) {
    let Some(step) = context.state.undo_steps.last().cloned() else {
        context.show_toast("There is nothing to undo. Accepting and dropping a gap can be undone.");
        return;
    };

    let directories = &context.state.environment.directories;
    let mut body = vec![
        StyledLine::new(
            StyleRole::Text,
            format!("This undoes {}.", step.description),
        ),
        StyledLine::default(),
    ];
    for file in &step.write.files {
        let verb = if file.is_new() {
            "deletes  "
        } else {
            "restores "
        };
        let label = StyledLine::new(StyleRole::Muted, verb).indent_wrapped_here();
        body.push(label.append(StyleRole::Strong, directories.abbreviate_path(&file.path)));
    }
    dialog::open_confirmation(context, "Undo?", body, ActionToConfirm::Undo(step));
}

/// A step that could not be undone stays, so that the user can try again.
pub(super) fn on_undone(context: &mut UpdateContext<'_>, step: &UndoStep, result: Result<()>) {
    if let Err(error) = result {
        context.show_error("Cannot undo", &error);
        return;
    }
    let steps = &mut context.state.undo_steps;
    if let Some(index) = steps.iter().rposition(|other| other == step) {
        steps.remove(index);
    }
    context.show_toast(format!("Undid {}.", step.description));
    context.start_work(BackgroundWork::LoadSuite);
}
