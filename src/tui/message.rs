//! What `update` is told, and what it asks for.

use std::path::PathBuf;

use crossterm::event::{KeyEvent, MouseEvent};
use jiff::Timestamp;

use super::settings::DashboardSettings;
use super::state::DashboardRunRequest;
use super::state::{
    DashboardTask, JobDisplayState, JsonViewerState, LogJumpTarget, LogPageIndex, LogPageQuery,
    ResolvedSetup,
};
use super::styling::Theme;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::judge::timeline::RunTimeline;
use crate::analysis::mutate::MutationResult;
use crate::analysis::report::ChangeCoverageReport;
use crate::analysis::report::matrix::CapabilityMatrix;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressUpdate;
use crate::engine::doctor::{AutomaticRepair, DoctorCheck, DoctorCheckName};
use crate::engine::events::{BatchPlanSummary, ExploreProgress};
use crate::engine::events::{BisectProgress, FirstBadCommit};
use crate::engine::events::{ComparisonResult, UncoveredSource};
use crate::engine::events::{JobId, LiveLogBuffer, RunEvent};
use crate::engine::jobs::gaps::GapListEntry;
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::rules::ThreatRulesReport;
use crate::format::scenario::ScenarioSuite;
use crate::store::JudgedRun;
use crate::store::SavedRun;
use crate::store::history::RunHistoryEntry;

/// A key, a signal, or the answer to some work.
pub enum DashboardMessage {
    /// The time, which comes before every other message.
    ClockTick(Timestamp),
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    /// A signal, or the terminal is gone. It carries the exit code.
    Terminate(u8),
    /// The user's editor or command has ended.
    ExternalCommandEnded(ExternalCommand, Result<()>),
    BackgroundError(UserError),
    ThemeLoaded(String, Result<Theme>),

    SetupResolved(ResolvedSetup),
    DoctorStarted(Vec<DoctorCheckName>),
    DoctorCheckFinished(DoctorCheck),
    DoctorFinished,
    RepairProgress(ProgressUpdate),
    RepairFinished(Result<()>),

    ConfigChanged,
    SettingsLoaded(Result<Box<DashboardSettings>>),
    /// A source or a binary of the Beacon under test has changed.
    BuildChanged,
    /// Runs have been saved or deleted; `None` if they are too many to name.
    RunsChanged(Option<Vec<PathBuf>>),
    SuiteChanged,
    SuiteLoaded(Result<ScenarioSuite>),
    FileWritten(Result<WriteFileOutcome>),
    GapsLoaded(Result<Vec<GapListEntry>>),
    /// The ids of the gaps that the user's build has fixed.
    FixedGapsFound(Result<Vec<String>>),

    /// A request is being carried out; `None` for one that is a single batch.
    RequestStarted(Option<DashboardTask>),
    /// What the batch that has just ended amounts to.
    BatchConcluded(Box<BatchConclusion>),
    ComparisonFinished(Box<ComparisonResult>),
    BisectionFinished(Box<FirstBadCommit>),
    BisectionStopped(BisectProgress),
    /// A request, or a round of the watch, is over. There is no problem if it was cancelled.
    RequestFinished(Option<UserError>),
    WatchEnded(Option<UserError>),

    PreparationProgress(ProgressUpdate),
    BatchPlanned(BatchPlanSummary),
    RunProgress(RunEvent),

    HistoryLoaded(Result<Vec<RunHistoryEntry>>),
    HistoryEntryLoaded(Box<RunHistoryEntry>),
    VerdictPreviewLoaded(Box<JobDisplayState>),
    RunsOpened(Result<Vec<JobDisplayState>>),
    RunsVerified(Result<Vec<JudgedRun>>),
    MutationsFinished(Result<Vec<MutationResult>>),
    RunsDeleted(usize, Option<UserError>),
    LogIndexed(Result<LogPageIndex>),
    LogLineLoaded(Result<JsonViewerState>),
    TimelineLoaded(Result<RunTimeline>),
    DiffLoaded(Result<RunSetDiff>),
    MatrixLoaded(Result<CapabilityMatrix>),

    RuleFixturesProgress(ProgressUpdate),
    /// There is no report if it was cancelled before any session had ended.
    RuleFixturesFinished(Result<Option<ThreatRulesReport>>),
    ExplorationPreparing(ProgressUpdate),
    ExplorationProgress(ExploreProgress),
    ExplorationFinished(Result<ExploreProgress>),
}

/// A file that was written for the user.
pub struct WriteFileOutcome {
    pub message: String,
    /// It is theirs to go on with, in their editor.
    pub path_to_edit: Option<PathBuf>,
}

/// What is known of a batch beyond its runs' verdicts.
#[derive(Default)]
pub struct BatchConclusion {
    pub notes: Vec<String>,
    pub change_coverage: ChangeCoverageReport,
    /// With coverage, the source of each stretch that is not known to have run.
    pub uncovered_sources: Vec<UncoveredSource>,
    /// Since each scenario last ran.
    pub changes_since_last_run: Option<RunSetDiff>,
}

/// What `update` asks to have done.
#[derive(Debug)]
pub enum DashboardEffect {
    StartWork(BackgroundWork),
    CopyToClipboard(String),
    RunExternalCommand(ExternalCommand),
    Suspend,
    Repaint,
    Exit(DashboardExit),
}

/// What a program that is given the terminal does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternalCommand {
    Edit(PathBuf),
    Shell(String),
}

/// How the dashboard ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DashboardExit {
    pub code: u8,
    /// Without waiting for the guests to go.
    pub forced: bool,
}

impl DashboardExit {
    /// The code that a shell gives for SIGHUP.
    pub const SIGHUP_CODE: u8 = 129;
}

/// What is done away from the screen's thread, and answered by messages.
#[derive(Debug)]
pub enum BackgroundWork {
    LoadNextTheme(String),
    RunDoctor,
    RunRepair(AutomaticRepair),
    StopRepair,
    LoadSuite,
    WatchDisk,
    ReadSettings,
    WriteFile(WriteFileRequest),
    LoadGaps,
    FindFixedGaps,
    PlanBatch(DashboardRunRequest),
    ControlBatch(BatchControl),
    LoadHistory,
    LoadHistoryEntry(PathBuf),
    LoadVerdictPreview(PathBuf),
    OpenRuns(Vec<PathBuf>),
    /// As the command line names runs.
    OpenRunsByName(String),
    VerifyRuns(Vec<PathBuf>),
    MutateRun(PathBuf),
    DeleteRuns(Vec<PathBuf>),
    IndexLog(LogPageQuery),
    ReadLogLine(Box<ReadLineRequest>),
    LoadTimeline(PathBuf),
    /// Before and after.
    DiffRuns([Vec<PathBuf>; 2]),
    LoadMatrix,
    RunRuleFixtures,
    Explore(ExplorePlan),
    /// Stops either of those.
    StopGeneratedSessions,
}

/// One line of a run's file, to be shown as JSON.
#[derive(Debug)]
pub struct ReadLineRequest {
    pub run: SavedRun,
    pub file: &'static str,
    pub live_log: Option<LiveLogBuffer>,
    pub target: LogJumpTarget,
}

/// A file to write for the user.
#[derive(Debug)]
pub enum WriteFileRequest {
    /// A copy of the shipped scenario with this id.
    CopyShippedScenario(String),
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
    CreateConfigDir,
}

/// What the user says to the work that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchControl {
    StopWatching,
    Start,
    Cancel(JobId),
    CancelAll,
}
