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
mod palette;
mod picker;
mod preview;
mod request;
mod spot;
mod target;
mod tree;
mod work;

use std::collections::VecDeque;
use std::path::PathBuf;

pub use awaited::Awaited;
pub use board::{Board, Step};
pub use cursor::{Cursor, Scroll};
pub use dialog::{Dialog, Intent, Plan, Purpose, Question};
pub use doctor::Doctor;
pub use field::Field;
pub use form::{Choice, Form, MOST_REPEATS, turned};
pub use generated::{Exploration, RuleTable};
pub use histogram::{Bar, Wanted};
pub use history::{History, Mark, Remark, standing};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use job::{Job, Stage};
pub use json::Record;
pub use log::{Excerpt, Index, LogLine, LogPage};
pub use matrix::Grid;
pub use output::{Output, Transfer};
pub use pager::Pager;
pub use palette::Palette;
pub use picker::{Item, Picker};
pub use request::Request;
pub use spot::{Spot, Spots};
pub use target::Target;
pub use tree::Node;
pub use work::{Batch, Gaps, Task, Watch};

use super::keys::{Keymap, Scope};
use super::look::{Row, TerminalSupport, Theme};
use super::settings::Settings;
use crate::analysis::diff::Diff;
use crate::analysis::judge::timeline::Timeline;
use crate::analysis::report::diff::Circumstances;
use crate::beacon::rebuild::Instructions;
use crate::engine::doctor::Environment;
use crate::engine::rules::FixtureResult;
use crate::engine::runner::Options;
use crate::engine::settings::choices::Choices;
use crate::guest::provider::ProviderKind;

/// The screens that the number keys show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Screen {
    Run,
    History,
    Diff,
    Matrix,
    Rules,
    Explore,
    Gaps,
}

/// The panes of the Run screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Doctor,
    Scenarios,
    Progress,
    Events,
    Verdict,
}

impl Pane {
    pub const ALL: [Self; 5] = [
        Self::Doctor,
        Self::Scenarios,
        Self::Progress,
        Self::Events,
        Self::Verdict,
    ];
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
        fixture_results: Vec<FixtureResult>,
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
    /// There is a checkout, and no command that builds its collector.
    pub collector_instructions: Option<Instructions>,
}

/// Saved runs, shown in place of the batch.
pub struct Visit {
    pub board: Board,
    pub from: Screen,
}

/// The Diff screen.
pub struct Values {
    /// What a comparison of two builds knows besides.
    pub around: Circumstances,
    /// Before and after.
    pub sides: [Vec<PathBuf>; 2],
    pub diff: Awaited<Diff>,
    /// Scenarios that did not change are drawn in full.
    pub unchanged: bool,
    pub scroll: Scroll,
    pub from: Screen,
}

/// The settings that the user can also change in the dashboard.
#[derive(Clone, Debug, PartialEq)]
pub struct Usual {
    pub choices: Choices,
    pub theme: String,
    pub mouse: bool,
}

/// All of it.
pub struct State {
    /// What the flags and the config chose, before the user changed anything here.
    pub usual: Usual,
    pub keys: Keymap,
    pub mouse: bool,
    pub spots: Spots,
    pub task: Option<Task>,
    /// The request of the moment has started a batch.
    pub has_started: bool,
    pub watch: Option<Watch>,
    /// The user would not name a command for the collector, and is not asked again.
    pub has_declined_command: bool,
    /// It is made once that command has been saved and read back.
    pub waiting_request: Option<Request>,
    /// The scenarios that last ran, for the key that builds and runs them again.
    pub last_round: Option<Request>,
    /// Until the first look at the checkout, it is not known whether a build needs a command asked for.
    pub has_seen_checkout: bool,
    pub gaps: Gaps,
    pub environment: Environment,
    pub options: Options,
    pub theme: Theme,
    /// Differs from the name of `theme` after a broken one, so that the key goes on past it.
    pub theme_tried: String,
    pub support: TerminalSupport,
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
    pub fn new(
        Settings {
            environment,
            options,
            theme,
            mouse,
            keys,
        }: Settings,
    ) -> Self {
        Self {
            usual: Usual {
                choices: environment.choices.clone(),
                theme: theme.name.clone(),
                mouse,
            },
            keys,
            mouse,
            spots: Spots::default(),
            task: None,
            has_started: false,
            watch: None,
            has_declined_command: false,
            waiting_request: None,
            has_seen_checkout: false,
            last_round: None,
            gaps: Gaps::default(),
            environment,
            options,
            theme_tried: theme.name.clone(),
            theme,
            support: TerminalSupport::default(),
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
        self.visit
            .as_mut()
            .map_or(&mut self.live, |visit| &mut visit.board)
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
            (Some(Page::Log(log)), _) => Some(if log.reading {
                &log.search
            } else {
                &log.filter
            }),
            (None, Screen::Run) if self.focus == Pane::Scenarios => Some(&self.picker.filter),
            (None, Screen::History) => Some(&self.history.filter),
            _ => None,
        }
    }

    /// The scopes whose keys apply now, innermost first.
    pub fn scopes(&self) -> Vec<Scope> {
        match self.dialog().map(|dialog| &dialog.purpose) {
            Some(Purpose::Prompt(..)) => vec![Scope::Prompt, Scope::Always],
            Some(Purpose::Palette(_)) => vec![Scope::Palette, Scope::Always],
            Some(Purpose::Choose(_)) => vec![Scope::Choices, Scope::Always],
            Some(Purpose::Ask(intent)) if intent.is_grave() => {
                vec![Scope::GraveQuestion, Scope::Moving, Scope::Always]
            }
            Some(Purpose::Repairing(_)) => vec![Scope::Repair, Scope::Moving, Scope::Always],
            Some(Purpose::Ask(_)) => vec![Scope::Question, Scope::Moving, Scope::Always],
            Some(Purpose::Tell(_)) => vec![Scope::Message, Scope::Moving, Scope::Always],
            None if self.typing => vec![Scope::Field, Scope::Always],
            None => [
                self.place(),
                &[Scope::Moving, Scope::Work, Scope::Anywhere, Scope::Always],
            ]
            .concat(),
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
            (None, Screen::Gaps, _) => &[Scope::Gaps],
            (None, Screen::Run, Pane::Doctor) => &[Scope::Doctor, Scope::Run],
            (None, Screen::Run, Pane::Scenarios) => {
                &[Scope::Scenarios, Scope::Run, Scope::Selected]
            }
            (None, Screen::Run, Pane::Progress) => &[Scope::Progress, Scope::Selected, Scope::Run],
            (None, Screen::Run, Pane::Events) => &[Scope::Events, Scope::Selected, Scope::Run],
            (None, Screen::Run, Pane::Verdict) => &[Scope::Verdict, Scope::Selected, Scope::Run],
        }
    }

    /// Whether the selection is one of the board's runs. If not, it is a scenario that has none there.
    pub fn is_on_board(&self) -> bool {
        let is_picked = |job: &Job| {
            self.picker
                .selected()
                .is_some_and(|item| item.id() == job.scenario)
        };
        self.focus != Pane::Scenarios || self.board().selected().is_some_and(is_picked)
    }

    /// Whether a run on the board shows as fixed a gap that is still listed.
    pub fn has_gap_to_drop(&self) -> bool {
        let is_listed = |id: &String| {
            self.picker
                .suite()
                .is_some_and(|suite| suite.standards.gaps.iter().any(|gap| gap.id == *id))
        };
        self.board()
            .jobs
            .iter()
            .filter_map(Job::judged)
            .flat_map(|run| &run.verdict.fixed_gaps)
            .any(|gap| is_listed(&gap.id))
    }

    /// Keeps the scenarios and the runs on one selection: that of the pane which has the keys.
    pub fn join_selections(&mut self) {
        if self.focus != Pane::Scenarios {
            let scenario = self.board().selected().map(|job| job.scenario.clone());
            scenario.into_iter().for_each(|id| self.picker.go_to(&id));
        } else if !self.is_on_board() {
            let picked = self.picker.selected().map(|item| item.id().into_owned());
            let board = self.board_mut();
            let job = board
                .jobs
                .iter()
                .position(|job| Some(&job.scenario) == picked.as_ref());
            job.into_iter().for_each(|job| board.select(job));
        }
    }

    /// The saved runs that a key for the selected run acts on, each with its scenario.
    pub fn selected_runs(&self) -> Vec<(PathBuf, String)> {
        let of_history = match self.screen {
            Screen::History => self.history.selected(),
            _ if !self.is_on_board() => self
                .picker
                .selected()
                .and_then(|item| self.history.recent(&item.id()).next()),
            _ => {
                let jobs = self.board().chosen(self.focus == Pane::Verdict).iter();
                return jobs
                    .filter_map(|job| Some((job.judged()?.dir.clone(), job.scenario.clone())))
                    .collect();
            }
        };
        of_history
            .map(|run| (run.dir.clone(), run.scenario.clone()))
            .into_iter()
            .collect()
    }
}
