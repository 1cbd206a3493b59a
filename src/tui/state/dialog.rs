//! A box over the screen that has the keys until it is answered.

use std::path::PathBuf;

use super::{Field, Form, Output, Pager, Palette};
use crate::base::problem::Problem;
use crate::engine::doctor::Repair;
use crate::store::{SavedRun, Skipped};
use crate::tui::look::{Role, Row};
use crate::tui::message::Request;

/// A box over the screen that takes the keys.
pub struct Dialog {
    pub title: Row,
    pub body: Pager,
    pub purpose: Purpose,
}

/// What a dialog is for.
pub enum Purpose {
    /// With the text to copy, where that is not the whole body.
    Tell(Option<String>),
    Ask(Intent),
    Repairing(Output),
    Choose(Box<Form>),
    Prompt(Question, Field),
    Palette(Box<Palette>),
}

/// What a typed answer is for.
pub enum Question {
    /// With the request that waits for it, if one does.
    CollectorCommand(Option<Request>),
    CompareWith,
    BisectBetween,
    /// With the run to draft it from, if it is a draft.
    ScenarioId(Option<PathBuf>),
    /// Why this line of a run's log is to be expected.
    Why(Box<SavedRun>, String),
    MarkdownFile(String),
    ArchiveFile(Vec<PathBuf>),
}

/// What happens on a yes.
pub enum Intent {
    Repair(Repair),
    Shell(String),
    Spend(Plan),
    Delete(Vec<PathBuf>),
    DropGaps(Vec<String>),
    Quit,
}

impl Intent {
    pub fn is_grave(&self) -> bool {
        matches!(self, Self::Spend(_) | Self::Delete(_))
    }
}

impl Dialog {
    pub fn new(
        role: Role,
        title: impl std::fmt::Display,
        body: Vec<Row>,
        purpose: Purpose,
    ) -> Self {
        Self {
            title: Row::of(role, title),
            body: Pager::new(body),
            purpose,
        }
    }

    pub fn problem(title: &str, problem: &Problem) -> Self {
        Self::new(
            Role::Fail,
            title,
            Row::problem(problem),
            Purpose::Tell(None),
        )
    }
}

/// A batch that waits for the order to start.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub name: String,
    /// The choices as they turned out.
    pub testbed: String,
    /// The build, as the header names it.
    pub beacon: String,
    pub is_replay: bool,
    pub runs: usize,
    pub ceiling: Option<f64>,
    pub notes: Vec<String>,
    pub skipped: Vec<Skipped>,
}
