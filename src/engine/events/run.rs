//! What the runs of a batch report while they are under way.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::live_log::LiveLogBuffer;
use crate::agent::AgentRelease;
use crate::analysis::judge::LiveLogProgress;
use crate::analysis::report::RunReportJson;
use crate::base::error::UserError;
use crate::base::progress::ProgressUpdate;
use crate::format::record::CollectionMode;
use crate::format::record::ProviderKind;
use crate::format::record::user_action::PermissionAnswer;
use crate::store::{JudgedRun, SkippedScenario};

/// One run of a batch, numbered from 0 in the order queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct JobId(pub usize);

/// In order. Only a run with an install has `Install` and `Probes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunPhase {
    Start,
    Setup,
    Install,
    Session,
    Settle,
    Probes,
    Judge,
}

/// One thing that happened in the agent's session. Its text is one short, printable line.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SessionActivity {
    Prompted {
        text: String,
        resumed: bool,
    },
    Thought {
        text: String,
    },
    Said {
        text: String,
    },
    Called {
        tool: String,
        subject: String,
        by_subagent: bool,
    },
    Asked {
        tool: String,
        subject: String,
    },
    Answered {
        answer: PermissionAnswer,
    },
    Interrupted,
    Compacted,
    Returned {
        failed: bool,
        text: String,
    },
    Retried {
        attempt: u64,
        status: Option<u64>,
    },
    Ended,
}

/// The session so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SessionTotals {
    pub turns: u64,
    pub calls: u64,
    pub tokens: u64,
    /// Money really spent, so none with the scripted model.
    pub cost_usd: Option<f64>,
}

/// Every job is `Queued`, and ends as `Finished`, `Skipped`, `Cancelled` or `Lost`. Those, `Started`
/// and `Kept` always arrive. The others are dropped while the reader is far behind, and carry
/// totals, so that no count is lost with them.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum RunEvent {
    Queued {
        job: JobId,
        scenario: String,
        #[serde(flatten)]
        agent: AgentRelease,
        via: CollectionMode,
    },
    Started {
        job: JobId,
        dir: PathBuf,
    },
    /// `step` names an install step or a probe.
    Phase {
        job: JobId,
        phase: RunPhase,
        step: Option<&'static str>,
    },
    /// The provider is building an image or sending a file.
    Provider {
        job: JobId,
        update: ProgressUpdate,
    },
    Agent {
        job: JobId,
        activity: SessionActivity,
        totals: SessionTotals,
    },
    /// How many events the agent's exports should become.
    Sent {
        job: JobId,
        events: u64,
    },
    Logged {
        job: JobId,
        tally: LiveLogProgress,
        /// `None` where only the count has changed.
        #[serde(skip)]
        log: Option<LiveLogBuffer>,
    },
    Kept {
        job: JobId,
        provider: ProviderKind,
        sandbox: String,
        until: Timestamp,
    },
    Finished {
        job: JobId,
        #[serde(serialize_with = "as_in_report")]
        run: Box<JudgedRun>,
    },
    /// `--max-cost` was reached first, or the build turned out to be too old for the scenario.
    Skipped {
        job: JobId,
        skipped: SkippedScenario,
    },
    /// Before it started. One that had started is `Finished`, as interrupted.
    Cancelled {
        job: JobId,
    },
    /// The run could not even be saved.
    Lost {
        job: JobId,
        problem: UserError,
    },
    /// The last event. A problem means that guests may be left.
    Ended {
        problem: Option<UserError>,
    },
}

/// As in the `runs` of `--json`: the directory, and the keys of `verdict.json`.
fn as_in_report<S: serde::Serializer>(run: &JudgedRun, serializer: S) -> Result<S::Ok, S::Error> {
    RunReportJson::from_run(run).serialize(serializer)
}
