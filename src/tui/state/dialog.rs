//! The state of the dashboard's modal dialogs: messages, confirmations, text prompts, the settings
//! form and the command palette.

use std::fmt::Display;
use std::path::PathBuf;

use super::{
    CommandPaletteState, DashboardRunRequest, OutputTailState, PagerState, SettingsFormState,
    TextInputState, UndoStep,
};
use crate::base::error::UserError;
use crate::engine::doctor::AutomaticRepair;
use crate::engine::events::BatchPlanSummary;
use crate::engine::jobs::accept::AcceptancePlan;
use crate::store::SavedRun;
use crate::tui::styling::{StyleRole, StyledLine};

/// A box over the screen that receives all keys until it is answered or dismissed.
pub struct DialogState {
    pub title: StyledLine,
    pub body: PagerState,
    pub kind: DialogKind,
}

/// What a dialog is for, with the state that this needs.
pub enum DialogKind {
    /// Only shows its body. The copy key copies this text, or the whole body if it is `None`.
    Message(Option<String>),
    /// Asks for a yes or a no.
    Confirm(ActionToConfirm),
    /// Shows the output of an automatic fix while it runs.
    RepairProgress(OutputTailState),
    Settings(Box<SettingsFormState>),
    /// Asks for a line of text.
    Prompt(PromptKind, TextInputState),
    Palette(Box<CommandPaletteState>),
}

/// What a text prompt asks for, with the data that is needed to act on the typed text.
pub enum PromptKind {
    /// The shell command that builds Beacon's collector (its telemetry server).
    CollectorCommand {
        /// The request to submit once the question is settled, if one is waiting.
        waiting_request: Option<DashboardRunRequest>,
    },
    /// The git ref, release or folder to compare the user's build with.
    CompareWith,
    /// The good commit and the bad commit of a bisection.
    BisectBetween,
    /// The id of a new scenario.
    ScenarioId {
        /// The run from which to draft the scenario, or `None` to start from a template.
        source_run: Option<PathBuf>,
    },
    /// The reason for a new expectation, which makes a scenario require an event that its run
    /// logged.
    ExpectationReason {
        run: Box<SavedRun>,
        /// The event's line of Beacon's log.
        event_line: String,
    },
    /// The path at which to save a Markdown report.
    MarkdownPath { markdown: String },
    /// The path of the archive to which runs are exported.
    ArchivePath { run_dirs: Vec<PathBuf> },
}

/// What the dashboard does if the user answers a confirmation with yes.
pub enum ActionToConfirm {
    /// Applies the automatic fix for a check of the Doctor pane.
    Repair(AutomaticRepair),
    /// Hands the terminal to a shell command that fixes a check of the Doctor pane.
    RunShellCommand(String),
    /// Starts a batch that costs money.
    StartPaidBatch(BatchPlanSummary),
    /// Deletes the runs in these folders.
    DeleteRuns(Vec<PathBuf>),
    /// Records the known gaps (faults that do not fail a run) with these ids as fixed.
    DropGaps(Vec<String>),
    /// Writes the conventions of some runs into the checkout, as mappings.
    Accept(Box<AcceptancePlan>),
    /// Takes a write back.
    Undo(UndoStep),
    /// Cancels whatever is running, and exits.
    Quit,
}

impl ActionToConfirm {
    /// Whether the action spends money or deletes data. Enter does not confirm such an action.
    pub fn is_irreversible(&self) -> bool {
        matches!(self, Self::StartPaidBatch(_) | Self::DeleteRuns(_))
    }
}

impl DialogState {
    pub fn new(
        title_role: StyleRole,
        title: impl Display,
        body: Vec<StyledLine>,
        kind: DialogKind,
    ) -> Self {
        Self {
            title: StyledLine::new(title_role, title),
            body: PagerState::new(body),
            kind,
        }
    }

    /// Returns a message dialog that shows an error and its suggested fix.
    pub fn error(title: &str, error: &UserError) -> Self {
        let body = StyledLine::from_error(error);
        Self::new(StyleRole::Fail, title, body, DialogKind::Message(None))
    }
}
