//! All that the dashboard knows. `update` changes it, and `view` draws it.

mod click_target;
mod cursor;
mod dialog;
mod doctor;
mod histogram;
mod history;
mod job;
mod json_viewer;
mod jump_target;
mod log;
mod matrix;
mod output_tail;
mod pager;
mod palette;
mod pending;
mod picker;
mod preview;
mod request;
mod rules_and_explore;
mod run_list;
mod settings_form;
mod task;
mod text_input;
mod verdict_tree;

use std::collections::VecDeque;
use std::path::PathBuf;

pub use click_target::{ClickTarget, ClickTargetMap};
pub use cursor::{ListCursor, ScrollState};
pub use dialog::{ActionToConfirm, DialogKind, DialogState, PromptKind};
pub use doctor::DoctorPaneState;
pub use histogram::{HistogramBar, UnmetExpectationState};
pub use history::{HistoryAnnotation, HistoryMark, HistoryScreenState, run_status_label};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use job::{JobDisplayState, JobDisplayStatus};
pub use json_viewer::JsonViewerState;
pub use jump_target::LogJumpTarget;
pub use log::{LogIndexEntry, LogPageIndex, LogPageQuery, LogPageState};
pub use matrix::MatrixScreenState;
pub use output_tail::{DownloadProgressState, OutputTailState};
pub use pager::PagerState;
pub use palette::CommandPaletteState;
pub use pending::PendingResult;
pub use picker::{ScenarioPickerItem, ScenarioPickerState};
pub use request::DashboardRunRequest;
pub use rules_and_explore::{ExploreScreenState, RulesScreenState};
pub use run_list::{RunListState, VerdictNodeSegment};
pub use settings_form::{MAX_REPEATS, SettingsFormField, SettingsFormState, cycle_value};
pub use task::{DashboardBatchStatus, DashboardTask, GapsScreenState, WatchModeState};
pub use text_input::TextInputState;
pub use verdict_tree::VerdictTreeNode;

use super::keys::{KeyScope, Keymap};
use super::settings::DashboardSettings;
use super::styling::{StyledLine, TerminalCapabilities, Theme};
use crate::analysis::diff::RunSetDiff;
use crate::analysis::judge::timeline::RunTimeline;
use crate::analysis::report::diff::DiffReportContext;
use crate::beacon::recipe::CollectorBuildInstructions;
use crate::engine::rules::FixtureResult;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;

/// The screens that the number keys show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum DashboardScreen {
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
pub enum RunScreenPane {
    Doctor,
    Scenarios,
    Progress,
    Events,
    Verdict,
}

impl RunScreenPane {
    pub const ALL: [Self; 5] = [
        Self::Doctor,
        Self::Scenarios,
        Self::Progress,
        Self::Events,
        Self::Verdict,
    ];
}

/// What covers a screen until the user goes back.
pub enum OverlayPage {
    Text {
        title: String,
        text: PagerState,
    },
    Log(Box<LogPageState>),
    /// Of one rule, with one agent by one path.
    Fixtures {
        fixture_results: Vec<FixtureResult>,
        cursor: ListCursor,
    },
    Mutants {
        name: String,
        text: PendingResult<PagerState>,
    },
    Timeline {
        run: PathBuf,
        timeline: PendingResult<RunTimeline>,
        cursor: ListCursor,
    },
}

/// How the choices that were left open turned out.
#[derive(Clone, Debug, Default)]
pub struct ResolvedSetup {
    pub provider: Option<ProviderKind>,
    pub beacon: Option<String>,
    /// There is a checkout, and no command that builds its collector.
    pub collector_instructions: Option<CollectorBuildInstructions>,
}

/// Saved runs, shown in place of the batch.
pub struct OpenedRunsState {
    pub board: RunListState,
    pub return_screen: DashboardScreen,
}

/// The Diff screen.
pub struct DiffScreenState {
    /// What a comparison of two builds knows besides.
    pub context: DiffReportContext,
    /// Before and after.
    pub sides: [Vec<PathBuf>; 2],
    pub diff: PendingResult<RunSetDiff>,
    /// Scenarios that did not change are drawn in full.
    pub show_unchanged: bool,
    pub scroll: ScrollState,
    pub return_screen: DashboardScreen,
}

/// The settings that the user can also change in the dashboard.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfiguredDefaults {
    pub choices: RunChoices,
    pub theme: String,
    pub mouse: bool,
}

/// All of it.
pub struct DashboardState {
    /// What the flags and the config chose, before the user changed anything here.
    pub defaults: ConfiguredDefaults,
    pub keymap: Keymap,
    pub mouse_enabled: bool,
    pub click_targets: ClickTargetMap,
    pub task: Option<DashboardTask>,
    /// The request of the moment has started a batch.
    pub has_started_batch: bool,
    pub watch: Option<WatchModeState>,
    /// The user would not name a command for the collector, and is not asked again.
    pub has_declined_collector_command: bool,
    /// It is made once that command has been saved and read back.
    pub pending_request: Option<DashboardRunRequest>,
    /// The scenarios that last ran, for the key that builds and runs them again.
    pub last_run_request: Option<DashboardRunRequest>,
    /// Until the first look at the checkout, it is not known whether a build needs a command asked for.
    pub has_inspected_checkout: bool,
    pub gaps: GapsScreenState,
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    pub theme: Theme,
    /// Differs from the name of `theme` after a broken one, so that the key goes on past it.
    pub last_tried_theme: String,
    pub terminal_support: TerminalCapabilities,
    pub now: Timestamp,
    pub time_zone: TimeZone,
    pub setup: ResolvedSetup,

    pub screen: DashboardScreen,
    pub focus: RunScreenPane,
    pub zoomed: bool,
    pub pages: Vec<OverlayPage>,
    /// The first is shown, and the rest wait.
    pub dialogs: VecDeque<DialogState>,
    pub is_typing: bool,
    /// News that stays until the next key.
    pub toast: Option<StyledLine>,
    /// The exit code, while the guests are being removed.
    pub pending_exit_code: Option<u8>,

    pub doctor: DoctorPaneState,
    pub picker: ScenarioPickerState,
    pub batch_status: DashboardBatchStatus,
    pub live_runs: RunListState,
    pub opened_runs: Option<OpenedRunsState>,
    pub history: HistoryScreenState,
    pub diff: Option<DiffScreenState>,
    pub matrix: MatrixScreenState,
    pub rules: RulesScreenState,
    pub exploration: ExploreScreenState,
}

impl DashboardState {
    pub fn new(
        DashboardSettings {
            environment,
            options,
            theme,
            mouse,
            keymap: keys,
        }: DashboardSettings,
    ) -> Self {
        Self {
            defaults: ConfiguredDefaults {
                choices: environment.choices.clone(),
                theme: theme.name.clone(),
                mouse,
            },
            keymap: keys,
            mouse_enabled: mouse,
            click_targets: ClickTargetMap::default(),
            task: None,
            has_started_batch: false,
            watch: None,
            has_declined_collector_command: false,
            pending_request: None,
            has_inspected_checkout: false,
            last_run_request: None,
            gaps: GapsScreenState::default(),
            environment,
            options,
            last_tried_theme: theme.name.clone(),
            theme,
            terminal_support: TerminalCapabilities::default(),
            now: Timestamp::default(),
            time_zone: TimeZone::UTC,
            setup: ResolvedSetup::default(),
            screen: DashboardScreen::Run,
            focus: RunScreenPane::Scenarios,
            zoomed: false,
            pages: Vec::new(),
            dialogs: VecDeque::new(),
            is_typing: false,
            toast: None,
            pending_exit_code: None,
            doctor: DoctorPaneState::default(),
            picker: ScenarioPickerState::default(),
            batch_status: DashboardBatchStatus::Idle,
            live_runs: RunListState::default(),
            opened_runs: None,
            history: HistoryScreenState::default(),
            diff: None,
            matrix: MatrixScreenState::default(),
            rules: RulesScreenState::default(),
            exploration: ExploreScreenState::default(),
        }
    }

    /// The runs on the Run screen.
    pub fn shown_runs(&self) -> &RunListState {
        self.opened_runs
            .as_ref()
            .map_or(&self.live_runs, |visit| &visit.board)
    }

    pub fn shown_runs_mut(&mut self) -> &mut RunListState {
        self.opened_runs
            .as_mut()
            .map_or(&mut self.live_runs, |visit| &mut visit.board)
    }

    pub fn is_busy(&self) -> bool {
        !matches!(self.batch_status, DashboardBatchStatus::Idle)
    }

    /// Whether sessions that the program wrote are running.
    pub fn is_running_generated_sessions(&self) -> bool {
        self.rules.progress_message.is_some() || self.exploration.is_running
    }

    pub fn is_batch_running(&self) -> bool {
        matches!(self.batch_status, DashboardBatchStatus::Running)
    }

    /// Whether anything on the screen moves with time alone.
    pub fn is_animated(&self) -> bool {
        match self.active_dialog().map(|dialog| &dialog.kind) {
            Some(DialogKind::RepairProgress(_)) => true,
            Some(DialogKind::Confirm(ActionToConfirm::StartPaidBatch(_))) => false,
            _ => self.is_busy() || self.is_running_generated_sessions() || self.doctor.is_running,
        }
    }

    /// A dialog waits while the user types, so that a letter cannot answer it.
    pub fn active_dialog(&self) -> Option<&DialogState> {
        self.dialogs.front().filter(|_| !self.is_typing)
    }

    /// The filter or search of what has the keys.
    pub fn active_filter(&self) -> Option<&TextInputState> {
        match (self.pages.last(), self.screen) {
            (Some(OverlayPage::Log(log)), _) => Some(if log.is_viewer_focused {
                &log.search
            } else {
                &log.filter
            }),
            (None, DashboardScreen::Run) if self.focus == RunScreenPane::Scenarios => {
                Some(&self.picker.filter)
            }
            (None, DashboardScreen::History) => Some(&self.history.filter),
            _ => None,
        }
    }

    /// The scopes whose keys apply now, innermost first.
    pub fn active_scopes(&self) -> Vec<KeyScope> {
        match self.active_dialog().map(|dialog| &dialog.kind) {
            Some(DialogKind::Prompt(..)) => vec![KeyScope::Prompt, KeyScope::Always],
            Some(DialogKind::Palette(_)) => vec![KeyScope::Palette, KeyScope::Always],
            Some(DialogKind::Settings(_)) => vec![KeyScope::Choices, KeyScope::Always],
            Some(DialogKind::Confirm(intent)) if intent.is_irreversible() => {
                vec![KeyScope::GraveQuestion, KeyScope::Moving, KeyScope::Always]
            }
            Some(DialogKind::RepairProgress(_)) => {
                vec![KeyScope::Repair, KeyScope::Moving, KeyScope::Always]
            }
            Some(DialogKind::Confirm(_)) => {
                vec![KeyScope::Question, KeyScope::Moving, KeyScope::Always]
            }
            Some(DialogKind::Message(_)) => {
                vec![KeyScope::Message, KeyScope::Moving, KeyScope::Always]
            }
            None if self.is_typing => vec![KeyScope::Field, KeyScope::Always],
            None => [
                self.place(),
                &[
                    KeyScope::Moving,
                    KeyScope::Work,
                    KeyScope::Anywhere,
                    KeyScope::Always,
                ],
            ]
            .concat(),
        }
    }

    fn place(&self) -> &'static [KeyScope] {
        match (self.pages.last(), self.screen, self.focus) {
            (
                Some(
                    OverlayPage::Text { .. }
                    | OverlayPage::Mutants { .. }
                    | OverlayPage::Fixtures { .. },
                ),
                ..,
            ) => &[],
            (Some(OverlayPage::Log(log)), ..) if log.is_viewer_focused => &[KeyScope::Event],
            (Some(OverlayPage::Log(_)), ..) => &[KeyScope::Log],
            (Some(OverlayPage::Timeline { .. }), ..) => &[KeyScope::Timeline],
            (None, DashboardScreen::History, _) => &[KeyScope::History, KeyScope::Selected],
            (None, DashboardScreen::Diff, _) => &[KeyScope::Diff],
            (None, DashboardScreen::Matrix, _) => &[KeyScope::Matrix],
            (None, DashboardScreen::Rules, _) => &[KeyScope::Rules],
            (None, DashboardScreen::Explore, _) => &[KeyScope::Explore],
            (None, DashboardScreen::Gaps, _) => &[KeyScope::Gaps],
            (None, DashboardScreen::Run, RunScreenPane::Doctor) => {
                &[KeyScope::Doctor, KeyScope::Run]
            }
            (None, DashboardScreen::Run, RunScreenPane::Scenarios) => {
                &[KeyScope::Scenarios, KeyScope::Run, KeyScope::Selected]
            }
            (None, DashboardScreen::Run, RunScreenPane::Progress) => {
                &[KeyScope::Progress, KeyScope::Selected, KeyScope::Run]
            }
            (None, DashboardScreen::Run, RunScreenPane::Events) => {
                &[KeyScope::Events, KeyScope::Selected, KeyScope::Run]
            }
            (None, DashboardScreen::Run, RunScreenPane::Verdict) => {
                &[KeyScope::Verdict, KeyScope::Selected, KeyScope::Run]
            }
        }
    }

    /// Whether the selection is one of the board's runs. If not, it is a scenario that has none there.
    pub fn is_shown_run_selected(&self) -> bool {
        let is_picked = |job: &JobDisplayState| {
            self.picker
                .selected()
                .is_some_and(|item| item.id() == job.scenario)
        };
        self.focus != RunScreenPane::Scenarios
            || self.shown_runs().selected_job().is_some_and(is_picked)
    }

    /// Whether a run on the board shows as fixed a gap that is still listed.
    pub fn has_gap_to_drop(&self) -> bool {
        let is_listed = |id: &String| {
            self.picker
                .suite()
                .is_some_and(|suite| suite.gaps_and_mappings.gaps.iter().any(|gap| gap.id == *id))
        };
        self.shown_runs()
            .jobs
            .iter()
            .filter_map(JobDisplayState::judged_run)
            .flat_map(|run| &run.verdict.fixed_gaps)
            .any(|gap| is_listed(&gap.id))
    }

    /// Keeps the scenarios and the runs on one selection: that of the pane which has the keys.
    pub fn sync_selections(&mut self) {
        if self.focus != RunScreenPane::Scenarios {
            let scenario = self
                .shown_runs()
                .selected_job()
                .map(|job| job.scenario.clone());
            scenario
                .into_iter()
                .for_each(|id| self.picker.select_by_id(&id));
        } else if !self.is_shown_run_selected() {
            let picked = self.picker.selected().map(|item| item.id().into_owned());
            let board = self.shown_runs_mut();
            let job = board
                .jobs
                .iter()
                .position(|job| Some(&job.scenario) == picked.as_ref());
            job.into_iter().for_each(|job| board.select_job(job));
        }
    }

    /// The saved runs that a key for the selected run acts on, each with its scenario.
    pub fn selected_runs(&self) -> Vec<(PathBuf, String)> {
        let of_history = match self.screen {
            DashboardScreen::History => self.history.selected(),
            _ if !self.is_shown_run_selected() => self
                .picker
                .selected()
                .and_then(|item| self.history.judged_runs_of(&item.id()).next()),
            _ => {
                let jobs = self
                    .shown_runs()
                    .selected_jobs(self.focus == RunScreenPane::Verdict)
                    .iter();
                return jobs
                    .filter_map(|job| Some((job.judged_run()?.dir.clone(), job.scenario.clone())))
                    .collect();
            }
        };
        of_history
            .map(|run| (run.dir.clone(), run.scenario.clone()))
            .into_iter()
            .collect()
    }
}
