//! Turning a finished batch into the report of `run` and `replay`.

use super::offline::ReportArgs;
use crate::analysis::report::RunsReport;
use crate::engine::events::FinishedBatch;

/// Moves the batch's runs into a report.
pub fn take_batch_report(batch: &mut FinishedBatch, args: &ReportArgs) -> RunsReport {
    let runs = std::mem::take(&mut batch.runs);
    let skipped = std::mem::take(&mut batch.skipped);
    let mut report = args.build_report(runs, skipped);
    if batch.was_stopped {
        report.mark_as_stopped();
    }
    report
}
