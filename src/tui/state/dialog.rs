//! A box over the screen that has the keys until it is answered.

use std::path::PathBuf;

use super::{Form, Output, Pager};
use crate::doctor::Repair;
use crate::problem::Problem;
use crate::store::Skipped;
use crate::tui::look::{Role, Row};

pub struct Dialog {
    pub title: Row,
    pub body: Pager,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// With the text to copy, where that is not the whole body.
    Tell(Option<String>),
    Ask(Intent),
    Repairing(Output),
    Choose(Box<Form>),
}

/// What happens on a yes.
pub enum Intent {
    Repair(Repair),
    Shell(String),
    Spend(Plan),
    Delete(Vec<PathBuf>),
    Quit,
}

impl Intent {
    pub fn is_grave(&self) -> bool {
        matches!(self, Self::Spend(_) | Self::Delete(_))
    }
}

impl Dialog {
    pub fn new(role: Role, title: impl std::fmt::Display, body: Vec<Row>, purpose: Purpose) -> Self {
        Self { title: Row::of(role, title), body: Pager::new(body), purpose }
    }

    pub fn problem(title: &str, problem: &Problem) -> Self {
        Self::new(Role::Fail, title, Row::problem(problem), Purpose::Tell(None))
    }
}

/// A batch that waits for the order to start.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub name: String,
    /// The choices as they turned out.
    pub rig: String,
    pub is_replay: bool,
    pub runs: usize,
    pub ceiling: Option<f64>,
    pub notes: Vec<String>,
    pub skipped: Vec<Skipped>,
}
