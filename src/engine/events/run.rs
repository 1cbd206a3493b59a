//! The events that a batch of runs reports while it is under way.
//!
//! The command line and the dashboard both show progress from these events. They are also printed
//! as JSON, so the names of their variants and fields must not change.
//!
//! Each run takes place in a guest, which is a disposable Linux machine. The provider is what
//! starts the guest, such as Docker or Modal.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::live_log::LiveLogBuffer;
use crate::agent::AgentRelease;
use crate::analysis::judge::LiveLogProgress;
use crate::analysis::report::RunReportJson;
use crate::base::error::UserError;
use crate::base::progress::ProgressUpdate;
use crate::format::record::user_action::PermissionAnswer;
use crate::format::record::{CollectionMode, ProviderKind};
use crate::store::{JudgedRun, SkippedScenario};

/// Identifies a job, which is one run of a batch. Jobs are numbered from 0 as they are queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct JobId(pub usize);

/// The phases of a run, in order. A run has `Install` and `Probes` only if it installs Beacon, or
/// if its scenario has `before` or `after` steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunPhase {
    /// The provider is starting the guest.
    Start,
    /// The work directory is being created, and the scenario's `setup` is running.
    Setup,
    /// Beacon is being installed, or the scenario's `before` steps are running.
    Install,
    /// The agent is working, or its recorded input is being given to Beacon.
    Session,
    /// The run is waiting for Beacon to finish writing its log.
    Settle,
    /// The scenario's `after` steps or the probes are running. A probe tests Beacon's install, for
    /// example that an uninstall removes the service.
    Probes,
    /// The run's files are being saved, and Beacon's log is being checked against what the agent
    /// did.
    Judge,
}

/// One thing that happened in an agent's session. Each text is one short, printable line.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SessionActivity {
    /// The user sent a prompt.
    Prompted {
        text: String,
        /// Whether the prompt went to a new process of the agent, which resumed the session.
        resumed: bool,
    },
    /// The model showed its reasoning.
    Thought { text: String },
    /// The model wrote a message to the user.
    Said { text: String },
    /// The agent started a tool call.
    Called {
        tool: String,
        /// What the call acts on, such as a command or a file path.
        subject: String,
        by_subagent: bool,
    },
    /// The agent asked the user for permission to make a tool call.
    Asked { tool: String, subject: String },
    /// The user answered a request for permission.
    Answered { answer: PermissionAnswer },
    /// The user interrupted the agent.
    Interrupted,
    /// The agent compacted its context.
    Compacted,
    /// A tool call ended with this output.
    Returned { failed: bool, text: String },
    /// The agent is retrying a failed request to the model's API.
    Retried {
        attempt: u64,
        /// The HTTP status of the failed request, if it had one.
        status: Option<u64>,
    },
    /// The agent finished responding to a prompt.
    Ended,
}

/// The running totals of an agent's session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SessionTotals {
    /// The number of responses from the model.
    pub turns: u64,
    /// The number of tool calls.
    pub calls: u64,
    pub tokens: u64,
    /// The money that was really spent. `None` with the free, scripted model, or if it is not yet
    /// known.
    pub cost_usd: Option<f64>,
}

/// Something that happened in a running batch.
///
/// Every job begins with `Queued`, and ends with `Finished`, `Skipped`, `Cancelled` or `Lost`.
/// Those events always arrive, as do `Started`, `Kept` and `Ended`. The others are dropped while
/// the reader is far behind, so they carry totals rather than increments.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum RunEvent {
    /// A job was added to the queue. A retry is queued as a new job.
    Queued {
        job: JobId,
        /// The scenario's id.
        scenario: String,
        #[serde(flatten)]
        agent: AgentRelease,
        /// How Beacon collects in this run, as chosen by `--via`.
        via: CollectionMode,
    },
    /// A job started to run.
    Started {
        job: JobId,
        /// The directory in which the run is saved.
        dir: PathBuf,
    },
    /// A run reached a new phase, or a new step within one.
    Phase {
        job: JobId,
        phase: RunPhase,
        /// The name of an install step or a probe.
        step: Option<&'static str>,
    },
    /// The provider made progress in building an image or uploading a file.
    Provider { job: JobId, update: ProgressUpdate },
    /// Something happened in the agent's session.
    Agent {
        job: JobId,
        activity: SessionActivity,
        totals: SessionTotals,
    },
    /// The agent sent more telemetry to Beacon.
    Sent {
        job: JobId,
        /// How many events Beacon should log for all the telemetry so far.
        events: u64,
    },
    /// Beacon's log grew, or was counted afresh.
    Logged {
        job: JobId,
        /// The events in the log so far, and the scenario's expectations that they meet.
        tally: LiveLogProgress,
        /// The lines of the log so far. `None` if only the tally has changed.
        #[serde(skip)]
        log: Option<LiveLogBuffer>,
    },
    /// A guest was left running for the user to inspect.
    Kept {
        job: JobId,
        provider: ProviderKind,
        /// The guest's id.
        sandbox: String,
        /// The time at which the guest expires.
        until: Timestamp,
    },
    /// A run was saved and judged.
    Finished {
        job: JobId,
        #[serde(serialize_with = "serialize_as_report")]
        run: Box<JudgedRun>,
    },
    /// A job has no run, because `--max-cost` was reached or because the Beacon build turned out to
    /// be too old for the scenario.
    Skipped {
        job: JobId,
        skipped: SkippedScenario,
    },
    /// A job was cancelled before it started. A job that is cancelled later is reported as
    /// `Finished`, with an interrupted run.
    Cancelled { job: JobId },
    /// A run has no verdict, because it crashed or could not be saved.
    Lost { job: JobId, problem: UserError },
    /// The batch is over. This is always the last event.
    Ended {
        /// An error from the provider's cleanup, which means that guests may be left behind.
        problem: Option<UserError>,
    },
}

/// Serializes a run like an entry of `runs` in the `--json` report: its directory, and the keys of
/// its `verdict.json`.
fn serialize_as_report<S: Serializer>(run: &JudgedRun, serializer: S) -> Result<S::Ok, S::Error> {
    RunReportJson::from_run(run).serialize(serializer)
}
