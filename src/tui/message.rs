//! The input and the output of the dashboard's `update` function. A message says that something has
//! happened, and an effect asks for something to be done.
//!
//! Most of them are about *runs*. A run plays one scenario with a real agent in a guest (a
//! disposable Linux machine), and the judge then checks Beacon's log against what the agent did.
//! The engine, which is the code below the user interface, carries out runs in *batches*.

use std::path::PathBuf;

use crossterm::event::{KeyEvent, MouseEvent};
use jiff::Timestamp;

use super::settings::DashboardSettings;
use super::state::{
    DashboardRunRequest, DashboardTask, JobDisplayState, JsonViewerState, LogJumpTarget,
    LogPageIndex, LogPageQuery, ResolvedSetup, UndoStep,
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
use crate::engine::events::{
    BatchPlanSummary, BisectProgress, ComparisonResult, ExploreProgress, FirstBadCommit, JobId,
    LiveLogBuffer, RunEvent, UncoveredSource,
};
use crate::engine::jobs::accept::{AcceptancePlan, AcceptanceScope};
use crate::engine::jobs::gaps::GapListEntry;
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::jobs::review::{EventField, ExampleEventQuery, ReviewAssessment};
use crate::engine::rules::ThreatRulesReport;
use crate::format::scenario::ScenarioSuite;
use crate::store::history::RunHistoryEntry;
use crate::store::{JudgedRun, SavedRun};

/// Something that has happened: the user's input, a signal, a change on disk, or the progress or
/// result of some [`BackgroundWork`].
pub enum DashboardMessage {
    // From the event loop.
    /// The current time. It is sent before every other message and every frame, so that `update`
    /// never has to read the clock.
    ClockTick(Timestamp),
    Key(KeyEvent),
    Mouse(MouseEvent),
    Paste(String),
    /// A signal has arrived or the terminal has been closed, so the dashboard must exit with this
    /// code.
    Terminate(u8),
    /// The user's editor or a shell command has ended, and has given the terminal back.
    ExternalCommandEnded(ExternalCommand, Result<()>),
    /// A background task has failed or panicked, and has no message of its own to say so.
    BackgroundError(UserError),

    // The doctor, which checks that everything a run needs is in place.
    /// It is now known which provider of guests and which Beacon build the next run would use.
    SetupResolved(ResolvedSetup),
    /// The doctor has started to run these checks.
    DoctorStarted(Vec<DoctorCheckName>),
    DoctorCheckFinished(DoctorCheck),
    DoctorFinished,
    /// The automatic fix for a check has produced output.
    RepairProgress(ProgressUpdate),
    RepairFinished(Result<()>),

    // Settings, scenarios and other files.
    /// The user's config file has changed on disk.
    ConfigChanged,
    SettingsLoaded(Result<Box<DashboardSettings>>),
    /// The theme with this name has been loaded, or could not be.
    ThemeLoaded(String, Result<Theme>),
    /// A source file or a binary of the Beacon under test has changed on disk.
    BuildChanged,
    /// The runs in these folders have changed on disk. `None` means that the whole history must be
    /// read again, because many runs have changed or some were deleted.
    RunsChanged(Option<Vec<PathBuf>>),
    /// A file of the suite has changed on disk. The suite is the scenarios, the known gaps (faults
    /// that do not fail a run) and the mappings (fields that were changed on purpose).
    SuiteChanged,
    SuiteLoaded(Result<ScenarioSuite>),
    FileWritten(Result<WriteFileOutcome>),
    /// This write has been taken back, or could not be.
    WriteUndone(UndoStep, Result<()>),
    GapsLoaded(Result<Vec<GapListEntry>>),
    /// The bug report for a known gap, as Markdown.
    BugReportBuilt(Result<String>),
    /// The ids of the known gaps that the user's build has fixed.
    FixedGapsFound(Result<Vec<String>>),
    /// It is now known what accepting the conventions of some runs would write.
    AcceptancePlanned(Result<Box<AcceptancePlan>>),

    // A `DashboardRunRequest`, from its start to its end.
    /// A request has started, or a round of watch mode (which builds and runs after each save). The
    /// task is `None` for a request that only runs one batch.
    RequestStarted(Option<DashboardTask>),
    /// A build or a download that a batch needs has produced output.
    PreparationProgress(ProgressUpdate),
    /// A batch is ready, and waits for [`BatchControl::Start`].
    BatchPlanned(BatchPlanSummary),
    RunProgress(RunEvent),
    /// The notes, the coverage and the changes of the batch that has just ended are known.
    BatchConcluded(Box<BatchConclusion>),
    ComparisonFinished(Box<ComparisonResult>),
    /// The runs in these folders, which are those of a review, have been checked against the gaps and
    /// mappings.
    ReviewAssessed(Vec<PathBuf>, Result<ReviewAssessment>),
    ExampleEventLoaded(Box<ExampleEventQuery>, Result<Vec<EventField>>),
    BisectionFinished(Box<FirstBadCommit>),
    /// A bisection was stopped before it had found the first bad commit.
    BisectionStopped(BisectProgress),
    /// A request or a round of watch mode is over. Being cancelled is not an error, but failing to
    /// remove a guest afterwards is.
    RequestFinished(Option<UserError>),
    /// Watch mode has ended, either because of this error or because the user stopped it.
    WatchEnded(Option<UserError>),

    // Saved runs.
    HistoryLoaded(Result<Vec<RunHistoryEntry>>),
    HistoryEntryLoaded(Box<RunHistoryEntry>),
    /// The run that is selected on the History screen has been read.
    VerdictPreviewLoaded(Box<JobDisplayState>),
    RunsOpened(Result<Vec<JobDisplayState>>),
    /// These runs have been judged again from their saved files.
    RunsVerified(Result<Vec<JudgedRun>>),
    MutationsFinished(Result<Vec<MutationResult>>),
    RunsDeleted {
        deleted_count: usize,
        /// What was left behind and why, or `None` if everything was deleted.
        error: Option<UserError>,
    },
    LogIndexed(Result<LogPageIndex>),
    LogLineLoaded(Result<JsonViewerState>),
    TimelineLoaded(Result<RunTimeline>),
    DiffLoaded(Result<RunSetDiff>),
    MatrixLoaded(Result<CapabilityMatrix>),

    // The sessions that the Rules and Explore screens generate.
    RuleFixturesProgress(ProgressUpdate),
    /// The report is `None` if the work was cancelled before any session had ended.
    RuleFixturesFinished(Result<Option<ThreatRulesReport>>),
    /// A build or a download that exploring needs has produced output.
    ExplorationPreparing(ProgressUpdate),
    ExplorationProgress(ExploreProgress),
    ExplorationFinished(Result<ExploreProgress>),
}

/// The result of a [`WriteFileRequest`] that succeeded.
pub struct WriteFileOutcome {
    /// A sentence that tells the user what was written.
    pub message: String,
    /// How to take the write back, if that is offered.
    pub undo: Option<UndoStep>,
    /// The file to open in the user's editor, if the user is meant to continue working on it.
    pub path_to_edit: Option<PathBuf>,
}

/// What is known about a finished batch besides the verdicts of its runs.
#[derive(Default)]
pub struct BatchConclusion {
    /// Remarks on the whole batch, such as what it did not test.
    pub notes: Vec<String>,
    /// How much of the user's change to Beacon the runs exercised.
    pub change_coverage: ChangeCoverageReport,
    /// The source code of the changed lines that are not known to have run. It is empty unless
    /// coverage was measured.
    pub uncovered_sources: Vec<UncoveredSource>,
    /// How each run differs from its scenario's previous run, or `None` if they were not compared.
    pub changes_since_last_run: Option<RunSetDiff>,
}

/// A side effect that `update` asks the event loop to perform.
#[derive(Debug)]
pub enum DashboardEffect {
    StartWork(BackgroundWork),
    CopyToClipboard(String),
    RunExternalCommand(ExternalCommand),
    /// Stops the process until the shell resumes it, as Ctrl-Z does.
    Suspend,
    /// Redraws the whole terminal.
    Repaint,
    Exit(DashboardExit),
}

/// A program that takes over the terminal from the dashboard until it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternalCommand {
    /// The user's editor, opened on this file.
    Edit(PathBuf),
    /// This command line, run by `sh`.
    Shell(String),
}

/// How the dashboard exits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DashboardExit {
    /// The process's exit code.
    pub code: u8,
    /// Whether to exit at once, without waiting for the guests to be removed.
    pub forced: bool,
}

impl DashboardExit {
    /// The exit code that a shell reports for SIGHUP, which means that the terminal was closed.
    pub const SIGHUP_CODE: u8 = 129;
}

/// Work that is done off the event loop's thread. Its results come back as messages. A run is
/// identified by the path of its folder.
#[derive(Debug)]
pub enum BackgroundWork {
    /// Loads the theme that follows the one with this name.
    LoadNextTheme(String),
    /// Runs the doctor's checks, and finds the [`ResolvedSetup`].
    RunDoctor,
    RunRepair(AutomaticRepair),
    StopRepair,
    /// Reads the scenario, gap and mapping files.
    LoadSuite,
    /// Starts watching the config, the scenarios, the Beacon under test and the saved runs for
    /// changes. It replaces any earlier watchers.
    WatchDisk,
    ReadSettings,
    WriteFile(WriteFileRequest),
    /// Lists the known gaps, with what the saved runs show about each.
    LoadGaps,
    /// Writes the bug report for the known gap with this id.
    BuildBugReport(String),
    /// Finds the known gaps that the user's build has fixed.
    FindFixedGaps,
    /// Works out the mappings that would make the conventions of these runs the expected ones.
    PlanAcceptance(Vec<PathBuf>, AcceptanceScope),
    UndoWrite(UndoStep),
    /// Checks the runs of a review against the gaps and mappings as they are now.
    AssessReview(Vec<PathBuf>),
    /// Reads the two events that show an item of the review.
    LoadExampleEvent(Box<ExampleEventQuery>),
    /// Hands a request to the engine. Each of its batches waits for [`BatchControl::Start`].
    StartRequest(DashboardRunRequest),
    ControlBatch(BatchControl),
    /// Lists all the saved runs.
    LoadHistory,
    /// Reads one run's row of the history.
    LoadHistoryEntry(PathBuf),
    /// Reads a run's verdict, to show it beside the history.
    LoadVerdictPreview(PathBuf),
    /// Reads saved runs with their sessions, to show them on the Run screen.
    OpenRuns(Vec<PathBuf>),
    /// Like `OpenRuns`, for a run or a batch that is named as on the command line.
    OpenRunsByName(String),
    /// Judges runs again from their saved files.
    VerifyRuns(Vec<PathBuf>),
    /// Tests the judge, by damaging copies of a run and checking that it notices each time.
    MutateRun(PathBuf),
    DeleteRuns(Vec<PathBuf>),
    /// Builds the list of lines for the Log page.
    IndexLog(LogPageQuery),
    ReadLogLine(Box<ReadLineRequest>),
    LoadTimeline(PathBuf),
    DiffRuns {
        before: Vec<PathBuf>,
        after: Vec<PathBuf>,
    },
    /// Builds the table of what Beacon captures of each agent, from the saved runs.
    LoadMatrix,
    /// Has a real agent act out the test fixtures of Beacon's threat rules (its detection rules).
    RunRuleFixtures,
    /// Runs randomly generated sessions in search of failures.
    Explore(ExplorePlan),
    /// Stops `RunRuleFixtures` or `Explore`, whichever is in progress.
    StopGeneratedSessions,
}

/// A request to read one line of a run's file for the JSON viewer.
#[derive(Debug)]
pub struct ReadLineRequest {
    pub run: SavedRun,
    /// The name of the file in the run's folder.
    pub file: &'static str,
    /// The log so far of a run that is in progress. If present, it is read instead of the file.
    pub live_log: Option<LiveLogBuffer>,
    /// The line to read, and what to highlight in it.
    pub target: LogJumpTarget,
}

/// A file that the user has asked the dashboard to create or change.
#[derive(Debug)]
pub enum WriteFileRequest {
    /// Copies the shipped (built-in) scenario with this id to a file that the user can edit.
    CopyShippedScenario(String),
    NewScenario {
        id: String,
        /// The run from which to draft the scenario, or `None` to start from a template.
        source_run: Option<PathBuf>,
    },
    /// Adds to a run's scenario an expectation for an event that the run logged.
    Expectation {
        run: Box<SavedRun>,
        /// The event's line of Beacon's log.
        event_line: String,
        /// Why it matters that the event is logged.
        reason: String,
    },
    /// Records the known gaps with these ids as fixed, so that they no longer excuse a failure.
    DropGaps(Vec<String>),
    /// Writes the plan's mappings, and drops the known gaps that it found to be fixed.
    Acceptance(Box<AcceptancePlan>),
    /// Drafts a known gap from a run's failure.
    DraftGap {
        run: PathBuf,
        /// The name of the check that failed, or `None` for the run's first failure.
        check: Option<String>,
    },
    /// Saves a Markdown report at the path that the user typed.
    Markdown { path: String, text: String },
    /// Packs runs into an archive at the path that the user typed, with their secrets masked.
    Export { runs: Vec<PathBuf>, path: String },
    /// Saves in the config file the shell command that builds Beacon's collector, the server that
    /// turns the agent's telemetry into events.
    CollectorCommand(String),
    /// Creates the config file's folder if it is missing, so that the file can be edited.
    CreateConfigDir,
}

/// A command to the request that is in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchControl {
    /// Ends watch mode, and cancels whatever is running.
    StopWatching,
    /// Lets the batch that has been planned start.
    Start,
    /// Cancels one run of the batch.
    Cancel(JobId),
    /// Cancels the request, or the current round of watch mode.
    CancelAll,
}
