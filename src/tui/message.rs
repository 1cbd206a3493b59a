//! What `update` is told, and what it asks for.

use std::path::PathBuf;

use crossterm::event::{KeyEvent, MouseEvent};
use jiff::Timestamp;

use super::look::Theme;
use super::settings::Settings;
use super::state::{Excerpt, Index, Job, Record, Setup, Target, Task};
pub use super::state::{Plan, Request};
use crate::analysis::diff::Diff;
use crate::analysis::judge::timeline::Timeline;
use crate::analysis::mutate::Mutant;
use crate::analysis::report::Exercise;
use crate::analysis::report::diff::Circumstances;
use crate::analysis::report::matrix::Matrix;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Update;
use crate::engine::doctor::{Check, CheckName, Repair};
use crate::engine::jobs::bisect::{Culprit, Narrowed};
use crate::engine::jobs::explore;
use crate::engine::jobs::gaps::Listing;
use crate::engine::rules::Report;
use crate::engine::runner::{JobId, LiveLog, RunEvent};
use crate::format::coverage::Stretch;
use crate::format::scenario::Suite;
use crate::store::Judged;
use crate::store::SavedRun;
use crate::store::history::Listed;

/// A key, a signal, or the answer to some work.
pub enum Message {
    /// The time, which comes before every other message.
    Clock(Timestamp),
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    /// A signal, or the terminal is gone. It carries the exit code.
    Terminate(u8),
    /// The user's editor or command has ended.
    CameBack(ExternalCommand, Result<()>),
    Trouble(Problem),
    Theme(String, Result<Theme>),

    Setup(Setup),
    Examining(Vec<CheckName>),
    Checked(Check),
    Examined,
    Repairing(Update),
    Repaired(Result<()>),

    ConfigChanged,
    Settings(Result<Box<Settings>>),
    /// A source or a binary of the Beacon under test has changed.
    BuildChanged,
    /// Runs have been saved or deleted; `None` if they are too many to name.
    RunsChanged(Option<Vec<PathBuf>>),
    SuiteChanged,
    Suite(Result<Suite>),
    Wrote(Result<Written>),
    Gaps(Result<Vec<Listing>>),
    /// The ids of the gaps that the user's build has fixed.
    Fixed(Result<Vec<String>>),

    /// A request is being carried out; `None` for one that is a single batch.
    Began(Option<Task>),
    /// What the batch that has just ended amounts to.
    Concluded(Box<Conclusion>),
    Compared(Box<(Diff, Circumstances)>),
    Bisected(Box<Culprit>),
    BisectionStopped(Narrowed),
    /// A request, or a round of the watch, is over. There is no problem if it was cancelled.
    Done(Option<Problem>),
    WatchEnded(Option<Problem>),

    Preparing(Update),
    Planned(Plan),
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
    /// There is no report if it was cancelled before any session had ended.
    ActedOut(Result<Option<Report>>),
    PreparingToExplore(Update),
    Exploring(explore::Log),
    Explored(Result<explore::Log>),
}

/// A file that was written for the user.
pub struct Written {
    pub news: String,
    /// It is theirs to go on with, in their editor.
    pub to_edit: Option<PathBuf>,
}

/// What is known of a batch beyond its runs' verdicts.
#[derive(Default)]
pub struct Conclusion {
    pub notes: Vec<String>,
    pub exercise: Exercise,
    /// With coverage, the source of each stretch that is not known to have run.
    pub sources: Vec<(Stretch, Vec<String>)>,
    /// Since each scenario last ran.
    pub changes: Option<Diff>,
}

/// What `update` asks to have done.
#[derive(Debug)]
pub enum Effect {
    Work(Work),
    Copy(String),
    HandOver(ExternalCommand),
    Suspend,
    Repaint,
    Exit(Exit),
}

/// What a program that is given the terminal does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternalCommand {
    Edit(PathBuf),
    Shell(String),
}

/// How the dashboard ends.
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
    WatchDisk,
    ReadSettings,
    Write(Writing),
    Gaps,
    FindFixed,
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
    Read(Box<Reading>),
    Timeline(PathBuf),
    /// Before and after.
    Diff([Vec<PathBuf>; 2]),
    Matrix,
    ActOut,
    Explore(explore::Plan),
    /// Stops either of those.
    StopGenerating,
}

/// One line of a run's file, to be shown as JSON.
#[derive(Debug)]
pub struct Reading {
    pub run: SavedRun,
    pub file: &'static str,
    pub live: Option<LiveLog>,
    pub target: Target,
}

/// A file to write for the user.
#[derive(Debug)]
pub enum Writing {
    /// A copy of the shipped scenario with this id.
    CopyOut(String),
    NewScenario {
        id: String,
        from: Option<PathBuf>,
    },
    Expectation {
        run: Box<SavedRun>,
        line: String,
        why: String,
    },
    DropGaps(Vec<String>),
    /// From a run's check, or else from its first failure.
    DraftGap {
        run: PathBuf,
        check: Option<String>,
    },
    Markdown {
        path: String,
        text: String,
    },
    Export {
        runs: Vec<PathBuf>,
        path: String,
    },
    CollectorCommand(String),
    /// Makes sure that the config's folder is there.
    Config,
}

/// What the user says to the work that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    StopWatching,
    Start,
    Cancel(JobId),
    CancelAll,
}
