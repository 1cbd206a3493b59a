//! The events of a request to the engine, and the ways in which a request can end.

use super::approval::StartApproval;
use super::batch::{BatchPlanSummary, BatchResult};
use super::bisect::BisectOutcome;
use super::comparison::ComparisonResult;
use super::explore::ExploreProgress;
use super::plan::RunPlan;
use super::run::RunEvent;
use super::watch::WatchEvent;
use crate::base::error::Result;
use crate::base::progress::ProgressUpdate;
use crate::engine::rules::ThreatRulesReport;
use crate::store::JudgedRun;

/// One item of the stream that every request produces.
///
/// `Preparing` and `Exploring` are dropped while the reader (the command line or the dashboard) is
/// far behind, as are the run events that only report progress. All others always arrive.
pub enum EngineEvent {
    /// Something that the user should know, such as a scenario file that was not read.
    Note(String),
    /// The runs that were chosen for the changes on the user's branch.
    Planned(RunPlan),
    /// Progress of a build or a download.
    Preparing(ProgressUpdate),
    /// A batch is ready, and starts once `approval` is granted.
    BatchPlanned {
        plan: BatchPlanSummary,
        approval: StartApproval,
    },
    /// Progress of the batch that was planned last.
    Run(RunEvent),
    /// Progress of a request that repeats on every save.
    Watch(WatchEvent),
    /// What `explore` has found so far.
    Exploring(ExploreProgress),
    /// The last event of every request.
    Finished(Result<RequestOutcome>),
}

/// The result of a request that did not end in an error.
pub enum RequestOutcome {
    /// The user stopped the request before it had anything to report. A watch always ends this way.
    Stopped,
    /// The result of `run` or `replay`, which may be partial if the user stopped the batch.
    Batch(Box<BatchResult>),
    /// The runs that would be made, for a request that asked for no more.
    PlanOnly(RunPlan),
    Compared(Box<ComparisonResult>),
    /// `compare` was given fewer than two builds, and there is no checkout to supply the rest.
    MissingBuildToCompare,
    Bisected(BisectOutcome),
    RulesChecked(ThreatRulesReport),
    Explored(ExploreProgress),
    Verified(Vec<JudgedRun>),
}
