//! The argument that every message handler of the dashboard takes, with shortcuts for the things
//! that handlers do most often.

use std::fmt::Display;
use std::path::PathBuf;

use crate::base::error::UserError;
use crate::base::progress::ProgressUpdate;
use crate::tui::message::{
    BackgroundWork, BatchControl, DashboardEffect, ExternalCommand, WriteFileRequest,
};
use crate::tui::state::{DashboardScreen, DashboardState, DialogState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The state that a message is being applied to, and the effects that have been asked for so far.
/// The methods that ask for an effect only record it. The event loop performs it afterwards.
pub(super) struct UpdateContext<'a> {
    pub(super) state: &'a mut DashboardState,
    pub(super) effects: Vec<DashboardEffect>,
}

impl<'a> UpdateContext<'a> {
    pub(super) fn new(state: &'a mut DashboardState) -> Self {
        Self {
            state,
            effects: Vec::new(),
        }
    }

    pub(super) fn start_work(&mut self, work: BackgroundWork) {
        self.effects.push(DashboardEffect::StartWork(work));
    }

    pub(super) fn control_batch(&mut self, control: BatchControl) {
        self.start_work(BackgroundWork::ControlBatch(control));
    }

    pub(super) fn write_file(&mut self, request: WriteFileRequest) {
        self.start_work(BackgroundWork::WriteFile(request));
    }

    pub(super) fn open_editor(&mut self, path: PathBuf) {
        self.effects
            .push(DashboardEffect::RunExternalCommand(ExternalCommand::Edit(
                path,
            )));
    }

    /// Shows a one-line notice until the next key or click.
    pub(super) fn show_toast(&mut self, text: impl Display) {
        self.state.toast = Some(StyledLine::new(StyleRole::Text, text));
    }

    /// Shows a dialog once those that are already open or waiting have been closed.
    pub(super) fn queue_dialog(&mut self, dialog: DialogState) {
        self.state.dialogs.push_back(dialog);
    }

    /// Queues a dialog that shows an error.
    pub(super) fn show_error(&mut self, title: &str, error: &UserError) {
        self.queue_dialog(DialogState::error(title, error));
    }

    /// Queues a dialog that shows an error, and removes any earlier dialog with the same title.
    pub(super) fn show_or_replace_error(&mut self, title: &str, error: &UserError) {
        self.state
            .dialogs
            .retain(|dialog| dialog.title.plain_text() != title);
        self.show_error(title, error);
    }

    /// Switches to a screen, and closes all pages.
    pub(super) fn show_screen(&mut self, screen: DashboardScreen) {
        self.state.pages.clear();
        self.state.screen = screen;
    }

    /// Returns whether the Rules or Explore screen may start its agent sessions, and shows a toast
    /// if not. Only one of them runs at a time, because each uses all the cores.
    pub(super) fn check_no_generated_sessions_run(&mut self) -> bool {
        if self.state.is_running_generated_sessions() {
            self.show_toast("Generated sessions are running already.");
            return false;
        }
        true
    }
}

/// Returns a progress update as one line: its text, or the name of what is being downloaded.
pub(super) fn progress_text(progress: ProgressUpdate) -> String {
    match progress {
        ProgressUpdate::Line { text } => text,
        ProgressUpdate::Transfer { what, .. } => what,
    }
}
