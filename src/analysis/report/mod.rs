//! Turns verdicts into results for people and programs to read.
//!
//! [`RunsReport`] adds up the runs of one command and decides whether the command succeeds.
//! [`VerdictView`] and [`MatrixView`] decide what is shown of a verdict and of the capability
//! matrix (the table of what Beacon captures of each agent). The terminal, the dashboard and the
//! Markdown and JUnit writers only lay those views out.

mod acceptance_view;
mod agent_upgrade;
mod batch_digest;
mod change_coverage;
mod comparison_context;
mod comparison_view;
pub mod diff;
mod emphasis;
mod finding_view;
mod gap_bug_report;
mod gap_view;
pub mod junit;
pub mod markdown;
mod markdown_escape;
pub mod matrix;
mod matrix_markdown;
mod matrix_view;
mod outcome_grid;
mod runs_json;
mod runs_report;
mod shared_findings;
mod untested;
mod verdict_view;

pub use self::acceptance_view::{AcceptanceView, RefusalView};
pub use self::batch_digest::list_batch_problems;
pub use self::change_coverage::ChangeCoverageReport;
pub use self::comparison_context::{DiffReportContext, UncomparedRun};
pub use self::comparison_view::{ComparisonSection, ComparisonView};
pub use self::emphasis::{DisplayProminence, DisplayTone};
pub use self::finding_view::{EvidenceView, FindingView};
pub use self::gap_bug_report::{GapBugReport, GapOccurrence};
pub use self::gap_view::GapView;
pub use self::matrix_view::{
    MatrixAgentView, MatrixCellCause, MatrixCellView, MatrixColumnView, MatrixView,
};
pub use self::outcome_grid::OutcomeGrid;
pub use self::runs_json::RunReportJson;
pub use self::runs_report::{RunsReport, RunsSummary};
pub use self::shared_findings::SharedFinding;
pub use self::untested::UntestedCombinations;
pub use self::verdict_view::{PassedCheckView, VerdictView};
