//! The root of the dashboard's state.
//!
//! The user makes a *request*, which leads to one or more *batches* of runs. Each run plays one
//! scenario in a *guest*, a disposable Linux machine that a *provider* such as Docker starts.

use std::collections::VecDeque;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{
    ActionToConfirm, ClickTargetMap, DashboardBatchStatus, DashboardRunRequest, DashboardScreen,
    DashboardTask, DialogKind, DialogState, DiffScreenState, DoctorPaneState, ExploreScreenState,
    GapsScreenState, HistoryScreenState, JobDisplayState, MatrixScreenState, OverlayPage,
    ReviewScreenState, RulesScreenState, RunListState, RunScreenPane, ScenarioPickerState,
    TextInputState, UndoStep, WatchModeState,
};
use crate::beacon::recipe::CollectorBuildInstructions;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::ProviderKind;
use crate::tui::keys::Keymap;
use crate::tui::settings::DashboardSettings;
use crate::tui::styling::{StyledLine, TerminalCapabilities, Theme};

/// Everything that the dashboard knows and shows.
pub struct DashboardState {
    // Settings and surroundings.
    /// What the flags and the config file chose, before the user changed anything in the dashboard.
    pub defaults: ConfiguredDefaults,
    /// The folders and the choices, such as the agent and the provider, for the next run.
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    pub setup: ResolvedSetup,
    pub keymap: Keymap,
    pub mouse_enabled: bool,
    pub theme: Theme,
    /// The name of the theme that was last loaded or failed to load. Cycling through the themes
    /// continues from here, so that it gets past a broken one.
    pub last_tried_theme: String,
    pub terminal_support: TerminalCapabilities,
    /// The time at which the latest message arrived or the latest frame was drawn.
    pub now: Timestamp,
    pub time_zone: TimeZone,

    // The request that is in progress, and those that may follow.
    pub batch_status: DashboardBatchStatus,
    /// What the current request is for. It is `None` for a single batch, and while idle.
    pub task: Option<DashboardTask>,
    /// Whether the current or latest request has started a batch.
    pub has_started_batch: bool,
    /// The state of watch mode, which builds and runs after each save. It is `None` while off.
    pub watch: Option<WatchModeState>,
    /// A request that cannot start until we know how to build Beacon's collector (its telemetry
    /// server). It waits either for `setup` to be resolved, or for the build command that the user
    /// typed to be saved in the config. `update::settings` then submits it.
    pub pending_request: Option<DashboardRunRequest>,
    /// The scenarios that last ran, for the key that builds and runs them again.
    pub last_run_request: Option<DashboardRunRequest>,
    /// Whether `setup` has been resolved at least once. Until then, it is not known whether a build
    /// must first ask the user for the command that builds the collector.
    pub has_inspected_checkout: bool,
    /// Whether the user was asked for that command and gave none, and so is not asked again.
    pub has_declined_collector_command: bool,
    /// The code to exit with once the guests have been removed, or `None` unless quitting.
    pub pending_exit_code: Option<u8>,

    // Where the user is.
    pub screen: DashboardScreen,
    /// The pane of the Run screen that receives the keys.
    pub focus: RunScreenPane,
    /// Whether the focused pane fills the whole screen.
    pub is_zoomed: bool,
    /// The stack of pages that cover the screen. The last one is shown.
    pub pages: Vec<OverlayPage>,
    /// The queue of dialogs. The first one is shown, and the others wait.
    pub dialogs: VecDeque<DialogState>,
    /// Whether the user is typing in a filter or search field.
    pub is_typing: bool,
    /// A one-line notice that stays until the next key or click.
    pub toast: Option<StyledLine>,
    pub click_targets: ClickTargetMap,

    // The contents of the screens and panes.
    pub doctor: DoctorPaneState,
    pub picker: ScenarioPickerState,
    /// The runs of the current or latest batch that this dashboard started.
    pub live_runs: RunListState,
    /// The saved runs that the Run screen shows instead of `live_runs`, if the user opened some.
    pub opened_runs: Option<OpenedRunsState>,
    pub history: HistoryScreenState,
    /// The latest diff, or `None` if the user has not asked for one.
    pub diff: Option<DiffScreenState>,
    pub matrix: MatrixScreenState,
    pub rules: RulesScreenState,
    pub exploration: ExploreScreenState,
    pub gaps: GapsScreenState,
    pub review: ReviewScreenState,

    /// The writes that the user can take back, the latest last.
    pub undo_steps: Vec<UndoStep>,
}

/// The configured values of the settings that the user can also change in the dashboard. When the
/// config is reloaded, these tell which settings the user has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfiguredDefaults {
    pub choices: RunChoices,
    pub theme_name: String,
    pub mouse_enabled: bool,
}

impl ConfiguredDefaults {
    pub fn from_settings(settings: &DashboardSettings) -> Self {
        Self {
            choices: settings.environment.choices.clone(),
            theme_name: settings.theme.name.clone(),
            mouse_enabled: settings.mouse,
        }
    }
}

/// The provider and the Beacon build that a run would use on this machine. They are looked up in
/// the background, because the user need not have chosen them.
#[derive(Clone, Debug, Default)]
pub struct ResolvedSetup {
    /// The provider that will start the guests, or `None` if it is not known.
    pub provider: Option<ProviderKind>,
    /// A short label for the Beacon under test, such as its commit, or `None` if it is not known.
    pub beacon_label: Option<String>,
    /// What the checkout's documents say about building Beacon's collector. It is present only if
    /// there is a checkout and the user has configured no command for that.
    pub collector_instructions: Option<CollectorBuildInstructions>,
}

/// Saved runs that the user has opened on the Run screen.
pub struct OpenedRunsState {
    pub run_list: RunListState,
    /// The screen to show when the user goes back.
    pub return_screen: DashboardScreen,
}

impl DashboardState {
    /// Returns the state for the first frame, before anything has been read from disk.
    pub fn new(settings: DashboardSettings) -> Self {
        Self {
            defaults: ConfiguredDefaults::from_settings(&settings),
            environment: settings.environment,
            options: settings.options,
            setup: ResolvedSetup::default(),
            keymap: settings.keymap,
            mouse_enabled: settings.mouse,
            last_tried_theme: settings.theme.name.clone(),
            theme: settings.theme,
            terminal_support: TerminalCapabilities::default(),
            now: Timestamp::default(),
            time_zone: TimeZone::UTC,

            batch_status: DashboardBatchStatus::Idle,
            task: None,
            has_started_batch: false,
            watch: None,
            pending_request: None,
            last_run_request: None,
            has_inspected_checkout: false,
            has_declined_collector_command: false,
            pending_exit_code: None,

            screen: DashboardScreen::Run,
            focus: RunScreenPane::Scenarios,
            is_zoomed: false,
            pages: Vec::new(),
            dialogs: VecDeque::new(),
            is_typing: false,
            toast: None,
            click_targets: ClickTargetMap::default(),

            doctor: DoctorPaneState::default(),
            picker: ScenarioPickerState::default(),
            live_runs: RunListState::default(),
            opened_runs: None,
            history: HistoryScreenState::default(),
            diff: None,
            matrix: MatrixScreenState::default(),
            rules: RulesScreenState::default(),
            exploration: ExploreScreenState::default(),
            gaps: GapsScreenState::default(),
            review: ReviewScreenState::default(),

            undo_steps: Vec::new(),
        }
    }

    /// Returns the runs on the Run screen: the opened ones if there are any, or else the live ones.
    pub fn shown_runs(&self) -> &RunListState {
        match &self.opened_runs {
            Some(opened) => &opened.run_list,
            None => &self.live_runs,
        }
    }

    pub fn shown_runs_mut(&mut self) -> &mut RunListState {
        match &mut self.opened_runs {
            Some(opened) => &mut opened.run_list,
            None => &mut self.live_runs,
        }
    }

    /// Whether a batch is being prepared, is running or is being cancelled.
    pub fn is_busy(&self) -> bool {
        !matches!(self.batch_status, DashboardBatchStatus::Idle)
    }

    /// Whether the request in progress is a comparison of two builds.
    pub fn is_comparing(&self) -> bool {
        self.is_busy() && self.task == Some(DashboardTask::Compare)
    }

    /// Whether watch mode is on, and compares on every save.
    pub fn is_watching_comparison(&self) -> bool {
        let request = self.watch.as_ref().map(|watch| &watch.request);
        matches!(request, Some(DashboardRunRequest::WatchComparison(_)))
    }

    /// Whether a batch has started, and has neither ended nor been cancelled.
    pub fn is_batch_running(&self) -> bool {
        matches!(self.batch_status, DashboardBatchStatus::Running)
    }

    /// Whether the Rules screen or the Explore screen is running its sessions.
    pub fn is_running_generated_sessions(&self) -> bool {
        self.rules.progress_message.is_some() || self.exploration.is_running
    }

    /// Whether the screen has a spinner or a clock, and so must be redrawn as time passes.
    pub fn is_animated(&self) -> bool {
        match self.active_dialog().map(|dialog| &dialog.kind) {
            Some(DialogKind::RepairProgress(_)) => true,
            // The batch makes no progress until the user has answered.
            Some(DialogKind::Confirm(ActionToConfirm::StartPaidBatch(_))) => false,
            _ => self.is_busy() || self.is_running_generated_sessions() || self.doctor.is_running,
        }
    }

    /// Returns the dialog that is shown, if any. Dialogs wait while the user types in a filter, so
    /// that a typed letter cannot answer one.
    pub fn active_dialog(&self) -> Option<&DialogState> {
        if self.is_typing {
            return None;
        }
        self.dialogs.front()
    }

    /// Returns the filter or search field of the focused page, screen or pane, if it has one.
    pub fn active_filter(&self) -> Option<&TextInputState> {
        match self.pages.last() {
            Some(OverlayPage::Log(log)) if log.is_viewer_focused => Some(&log.search),
            Some(OverlayPage::Log(log)) => Some(&log.filter),
            Some(_) => None,
            None => match (self.screen, self.focus) {
                (DashboardScreen::Run, RunScreenPane::Scenarios) => Some(&self.picker.filter),
                (DashboardScreen::History, _) => Some(&self.history.filter),
                (DashboardScreen::Gaps, _) => Some(&self.gaps.filter),
                _ => None,
            },
        }
    }

    /// Whether a run on the Run screen shows that a known gap (a fault that does not fail a run) is
    /// fixed, while that gap is still listed as known.
    pub fn has_gap_to_drop(&self) -> bool {
        let Some(suite) = self.picker.loaded_suite() else {
            return false;
        };
        let listed_gaps = &suite.gaps_and_mappings.gaps;
        self.shown_runs()
            .jobs
            .iter()
            .filter_map(JobDisplayState::judged_run)
            .flat_map(|run| &run.verdict.fixed_gaps)
            .any(|fixed| listed_gaps.iter().any(|listed| listed.id == fixed.id))
    }
}
