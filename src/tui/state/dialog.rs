//! A box over the screen that has the keys until it is answered.

use std::path::PathBuf;

use super::request::DashboardRunRequest;
use super::{CommandPaletteState, OutputTailState, PagerState, SettingsFormState, TextInputState};
use crate::base::error::UserError;
use crate::engine::doctor::AutomaticRepair;
use crate::engine::events::BatchPlanSummary;
use crate::store::SavedRun;
use crate::tui::styling::{StyleRole, StyledLine};

/// A box over the screen that takes the keys.
pub struct DialogState {
    pub title: StyledLine,
    pub body: PagerState,
    pub kind: DialogKind,
}

/// What a dialog is for.
pub enum DialogKind {
    /// With the text to copy, where that is not the whole body.
    Message(Option<String>),
    Confirm(ActionToConfirm),
    RepairProgress(OutputTailState),
    Settings(Box<SettingsFormState>),
    Prompt(PromptKind, TextInputState),
    Palette(Box<CommandPaletteState>),
}

/// What a typed answer is for.
pub enum PromptKind {
    /// With the request that waits for it, if one does.
    CollectorCommand(Option<DashboardRunRequest>),
    CompareWith,
    BisectBetween,
    /// With the run to draft it from, if it is a draft.
    ScenarioId(Option<PathBuf>),
    /// Why this line of a run's log is to be expected.
    ExpectationReason(Box<SavedRun>, String),
    MarkdownFile(String),
    ArchiveFile(Vec<PathBuf>),
}

/// What happens on a yes.
pub enum ActionToConfirm {
    Repair(AutomaticRepair),
    RunShellCommand(String),
    StartPaidBatch(BatchPlanSummary),
    DeleteRuns(Vec<PathBuf>),
    DropGaps(Vec<String>),
    Quit,
}

impl ActionToConfirm {
    pub fn is_irreversible(&self) -> bool {
        matches!(self, Self::StartPaidBatch(_) | Self::DeleteRuns(_))
    }
}

impl DialogState {
    pub fn new(
        role: StyleRole,
        title: impl std::fmt::Display,
        body: Vec<StyledLine>,
        purpose: DialogKind,
    ) -> Self {
        Self {
            title: StyledLine::new(role, title),
            body: PagerState::new(body),
            kind: purpose,
        }
    }

    pub fn error(title: &str, problem: &UserError) -> Self {
        Self::new(
            StyleRole::Fail,
            title,
            StyledLine::from_error(problem),
            DialogKind::Message(None),
        )
    }
}
