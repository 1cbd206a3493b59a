//! What the engine reports to the command line and the dashboard. This folder holds only data.

mod approval;
mod batch;
mod bisect;
mod comparison;
mod explore;
mod live_log;
mod plan;
mod request;
mod run;
mod watch;

pub use approval::StartApproval;
pub use batch::{BatchPlanSummary, BatchResult, FinishedBatch, UncoveredSource};
pub use bisect::{BisectOutcome, BisectProgress, FirstBadCommit};
pub use comparison::ComparisonResult;
pub use explore::{ExploreFinding, ExploreProgress, ShrinkOutcome, skipped_agents_note};
pub use live_log::LiveLogBuffer;
pub use plan::{PlannedRun, RunPlan};
pub use request::{EngineEvent, RequestOutcome};
pub use run::{JobId, RunEvent, RunPhase, SessionActivity, SessionTotals};
pub use watch::{WatchEvent, WatchStage};
