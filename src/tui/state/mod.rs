//! All that the dashboard knows. `update` changes it, and `view` draws it.

mod awaited;
mod board;
mod cursor;
mod dialog;
mod doctor;
mod field;
mod form;
mod generated;
mod histogram;
mod history;
mod job;
mod json;
mod log;
mod matrix;
mod output;
mod pager;
mod picker;
mod preview;
mod tree;

use std::collections::VecDeque;
use std::path::PathBuf;

pub use awaited::Awaited;
pub use board::{Board, Step};
pub use cursor::{Cursor, Scroll};
pub use dialog::{Dialog, Intent, Plan, Purpose};
pub use doctor::Doctor;
pub use field::Field;
pub use form::{Choice, Form, MOST_REPEATS, turned};
pub use generated::{Exploration, RuleTable};
pub use histogram::{Bar, Wanted};
pub use history::{History, Mark, standing};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use job::{Job, Stage};
pub use json::Record;
pub use log::{Excerpt, Index, LogLine, LogPage, Target};
pub use matrix::Grid;
pub use output::{Output, Transfer};
pub use pager::Pager;
pub use picker::{Item, Picker};
pub use tree::Node;

use super::keys::Scope;
use super::look::{Ability, Row, Theme};
use crate::diff::Diff;
use crate::doctor::Patient;
use crate::judge::timeline::Timeline;
use crate::rules::Trial;
use crate::runner::Options;
use crate::sandbox::ProviderKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Screen {
    Run,
    History,
    Diff,
    Matrix,
    Rules,
    Explore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Doctor,
    Scenarios,
    Progress,
    Events,
    Verdict,
}

impl Pane {
    pub const ALL: [Self; 5] = [Self::Doctor, Self::Scenarios, Self::Progress, Self::Events, Self::Verdict];
}

/// What covers a screen until the user goes back.
pub enum Page {
    Reader {
        title: String,
        text: Pager,
    },
    Log(Box<LogPage>),
    /// Of one rule, with one agent by one path.
    Fixtures {
        trials: Vec<Trial>,
        cursor: Cursor,
    },
    Mutants {
        name: String,
        text: Awaited<Pager>,
    },
    Timeline {
        run: PathBuf,
        timeline: Awaited<Timeline>,
        cursor: Cursor,
    },
}

/// How the choices that were left open turned out.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub provider: Option<ProviderKind>,
    pub beacon: Option<String>,
}

/// Where the one batch of the moment stands.
pub enum Batch {
    Idle,
    /// Also while the user is asked about its cost.
    Preparing {
        since: Timestamp,
        output: Output,
    },
    Running,
    Cancelling,
}

/// Saved runs, shown in place of the batch.
pub struct Visit {
    pub board: Board,
    pub from: Screen,
}

pub struct Values {
    /// Before and after.
    pub sides: [Vec<PathBuf>; 2],
    pub diff: Awaited<Diff>,
    /// Scenarios that did not change are drawn in full.
    pub unchanged: bool,
    pub scroll: Scroll,
    pub from: Screen,
}

pub struct State {
    pub patient: Patient,
    pub options: Options,
    pub theme: Theme,
    /// Differs from the name of `theme` after a broken one, so that the key goes on past it.
    pub theme_tried: String,
    pub ability: Ability,
    pub now: Timestamp,
    pub zone: TimeZone,
    pub setup: Setup,

    pub screen: Screen,
    pub focus: Pane,
    pub zoomed: bool,
    pub pages: Vec<Page>,
    /// The first is shown, and the rest wait.
    pub dialogs: VecDeque<Dialog>,
    pub typing: bool,
    /// News that stays until the next key.
    pub toast: Option<Row>,
    /// The exit code, while the guests are being removed.
    pub leaving: Option<u8>,

    pub doctor: Doctor,
    pub picker: Picker,
    pub batch: Batch,
    pub live: Board,
    pub visit: Option<Visit>,
    pub history: History,
    pub diff: Option<Values>,
    pub matrix: Grid,
    pub rules: RuleTable,
    pub exploration: Exploration,
}

impl State {
    pub fn new(patient: Patient, options: Options, theme: Theme) -> Self {
        Self {
            patient,
            options,
            theme_tried: theme.name.clone(),
            theme,
            ability: Ability::default(),
            now: Timestamp::default(),
            zone: TimeZone::UTC,
            setup: Setup::default(),
            screen: Screen::Run,
            focus: Pane::Scenarios,
            zoomed: false,
            pages: Vec::new(),
            dialogs: VecDeque::new(),
            typing: false,
            toast: None,
            leaving: None,
            doctor: Doctor::default(),
            picker: Picker::default(),
            batch: Batch::Idle,
            live: Board::default(),
            visit: None,
            history: History::default(),
            diff: None,
            matrix: Grid::default(),
            rules: RuleTable::default(),
            exploration: Exploration::default(),
        }
    }

    /// The runs on the Run screen.
    pub fn board(&self) -> &Board {
        self.visit.as_ref().map_or(&self.live, |visit| &visit.board)
    }

    pub fn board_mut(&mut self) -> &mut Board {
        self.visit.as_mut().map_or(&mut self.live, |visit| &mut visit.board)
    }

    pub fn is_busy(&self) -> bool {
        !matches!(self.batch, Batch::Idle)
    }

    /// Whether sessions that the program wrote are running.
    pub fn is_generating(&self) -> bool {
        self.rules.news.is_some() || self.exploration.is_running
    }

    pub fn is_running(&self) -> bool {
        matches!(self.batch, Batch::Running)
    }

    /// Whether anything on the screen moves with time alone.
    pub fn is_animated(&self) -> bool {
        match self.dialog().map(|dialog| &dialog.purpose) {
            Some(Purpose::Repairing(_)) => true,
            Some(Purpose::Ask(Intent::Spend(_))) => false,
            _ => self.is_busy() || self.is_generating() || self.doctor.examining,
        }
    }

    /// A dialog waits while the user types, so that a letter cannot answer it.
    pub fn dialog(&self) -> Option<&Dialog> {
        self.dialogs.front().filter(|_| !self.typing)
    }

    /// The filter or search of what has the keys.
    pub fn field(&self) -> Option<&Field> {
        match (self.pages.last(), self.screen) {
            (Some(Page::Log(log)), _) => Some(if log.reading { &log.search } else { &log.filter }),
            (None, Screen::Run) if self.focus == Pane::Scenarios => Some(&self.picker.filter),
            (None, Screen::History) => Some(&self.history.filter),
            _ => None,
        }
    }

    /// The scopes whose keys apply now, innermost first.
    pub fn scopes(&self) -> Vec<Scope> {
        match self.dialog().map(|dialog| &dialog.purpose) {
            Some(Purpose::Choose(_)) => vec![Scope::Choices, Scope::Always],
            Some(Purpose::Ask(intent)) if intent.is_grave() => vec![Scope::GraveQuestion, Scope::Moving, Scope::Always],
            Some(Purpose::Repairing(_)) => vec![Scope::Repair, Scope::Moving, Scope::Always],
            Some(Purpose::Ask(_)) => vec![Scope::Question, Scope::Moving, Scope::Always],
            Some(Purpose::Tell(_)) => vec![Scope::Message, Scope::Moving, Scope::Always],
            None if self.typing => vec![Scope::Field, Scope::Always],
            None => [self.place(), &[Scope::Moving, Scope::Anywhere, Scope::Always]].concat(),
        }
    }

    fn place(&self) -> &'static [Scope] {
        match (self.pages.last(), self.screen, self.focus) {
            (Some(Page::Reader { .. } | Page::Mutants { .. } | Page::Fixtures { .. }), ..) => &[],
            (Some(Page::Log(log)), ..) if log.reading => &[Scope::Event],
            (Some(Page::Log(_)), ..) => &[Scope::Log],
            (Some(Page::Timeline { .. }), ..) => &[Scope::Timeline],
            (None, Screen::History, _) => &[Scope::History, Scope::Selected],
            (None, Screen::Diff, _) => &[Scope::Diff],
            (None, Screen::Matrix, _) => &[Scope::Matrix],
            (None, Screen::Rules, _) => &[Scope::Rules],
            (None, Screen::Explore, _) => &[Scope::Explore],
            (None, Screen::Run, Pane::Doctor) => &[Scope::Doctor, Scope::Run],
            (None, Screen::Run, Pane::Scenarios) => &[Scope::Scenarios, Scope::Run, Scope::Selected],
            (None, Screen::Run, Pane::Progress) => &[Scope::Progress, Scope::Selected, Scope::Run],
            (None, Screen::Run, Pane::Events) => &[Scope::Events, Scope::Selected, Scope::Run],
            (None, Screen::Run, Pane::Verdict) => &[Scope::Verdict, Scope::Selected, Scope::Run],
        }
    }

    /// The saved runs that a key for the selected run acts on, each with its scenario.
    pub fn selected_runs(&self) -> Vec<(PathBuf, String)> {
        let of_history = match (self.screen, self.focus) {
            (Screen::History, _) => self.history.selected(),
            (_, Pane::Scenarios) => self.picker.selected().and_then(|item| self.history.recent(&item.id()).next()),
            _ => {
                let jobs = self.board().chosen(self.focus == Pane::Verdict).iter();
                return jobs.filter_map(|job| Some((job.judged()?.dir.clone(), job.scenario.clone()))).collect();
            }
        };
        of_history.map(|run| (run.dir.clone(), run.scenario.clone())).into_iter().collect()
    }
}
