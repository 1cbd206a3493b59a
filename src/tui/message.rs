//! What `update` is told, and what it asks for.

use std::path::PathBuf;

use crossterm::event::KeyEvent;
use jiff::Timestamp;

use super::look::Theme;
pub use super::state::Plan;
use super::state::{Excerpt, Index, Job, Record, Setup};
use crate::app::explore;
use crate::diff::Diff;
use crate::doctor::{Check, CheckName, Repair};
use crate::judge::timeline::Timeline;
use crate::mutate::Mutant;
use crate::problem::{Problem, Result};
use crate::progress::Update;
use crate::report::matrix::Matrix;
use crate::rules::Report;
use crate::runner::{JobId, RunEvent};
use crate::scenario::Suite;
use crate::store::Judged;
use crate::store::SavedRun;
use crate::store::history::Listed;

pub enum Message {
    /// The time, which comes before every other message.
    Clock(Timestamp),
    Key(KeyEvent),
    Paste(String),
    /// A signal, or the terminal is gone. It carries the exit code.
    Terminate(u8),
    /// The user's editor or command has ended.
    CameBack(Errand, Result<()>),
    Trouble(Problem),
    Theme(String, Result<Theme>),

    Setup(Setup),
    Examining(Vec<CheckName>),
    Checked(Check),
    Examined,
    Repairing(Update),
    Repaired(Result<()>),

    SuiteChanged,
    Suite(Result<Suite>),
    CopiedOut(Result<PathBuf>),

    Preparing(Update),
    Planned(Plan),
    /// No batch will start. There is no problem if it was cancelled.
    Abandoned(Option<Problem>),
    Run(RunEvent),

    History(Result<Vec<Listed>>),
    Listed(Box<Listed>),
    Peeked(Box<Job>),
    Opened(Result<Vec<Job>>),
    Verified(Result<Vec<Judged>>),
    Mutated(Result<Vec<Mutant>>),
    Deleted(usize, Option<Problem>),
    Indexed(Result<Index>),
    Read(Result<Record>),
    Timeline(Result<Timeline>),
    Diff(Result<Diff>),
    Matrix(Result<Matrix>),

    ActingOut(Update),
    /// There is no report if it was cancelled.
    ActedOut(Result<Option<Report>>),
    Exploring(explore::Log),
    Explored(Result<explore::Log>),
}

#[derive(Debug)]
pub enum Effect {
    Work(Work),
    Copy(String),
    HandOver(Errand),
    Suspend,
    Repaint,
    Exit(Exit),
}

/// What a program that is given the terminal does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Errand {
    Edit(PathBuf),
    Shell(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub code: u8,
    /// Without waiting for the guests to go.
    pub forced: bool,
}

impl Exit {
    /// The code that a shell gives for SIGHUP.
    pub const HUNG_UP: u8 = 129;
}

/// What is done away from the screen's thread, and answered by messages.
#[derive(Debug)]
pub enum Work {
    NextTheme(String),
    Examine,
    Repair(Repair),
    StopRepair,
    LoadSuite,
    WatchSuite,
    /// Writes the shipped scenario with this id to a file.
    CopyOut(String),
    Plan(Request),
    Order(Order),
    ListHistory,
    List(PathBuf),
    Peek(PathBuf),
    Open(Vec<PathBuf>),
    /// As the command line names runs.
    OpenNamed(String),
    Verify(Vec<PathBuf>),
    Mutate(PathBuf),
    Delete(Vec<PathBuf>),
    Index(Excerpt),
    Read {
        run: Box<SavedRun>,
        file: &'static str,
        line: usize,
        field: Option<String>,
    },
    Timeline(PathBuf),
    /// Before and after.
    Diff([Vec<PathBuf>; 2]),
    Matrix,
    ActOut,
    Explore(explore::Plan),
    /// Stops either of those.
    StopGenerating,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Scenarios(Vec<String>),
    /// The scenarios of these runs, with their agents and by their paths.
    Again(Vec<String>, Vec<PathBuf>),
    Replays(Vec<PathBuf>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Start,
    Cancel(JobId),
    CancelAll,
}
