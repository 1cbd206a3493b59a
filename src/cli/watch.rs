//! Prints the rounds of `run --watch`, and writes the report files again after each.
//!
//! Each save starts a round, which has up to two stages. Replays come first, and give Beacon what
//! the agent sent in earlier rounds. Then come sessions, in which a real agent plays the scenarios.

use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_error, print_stderr};
use super::offline::render;
use super::offline::{ReportArgs, print_changes};
use super::report_files::invalidate_earlier_reports;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::diff;
use crate::base::text::excerpt;
use crate::engine::events::{FinishedBatch, WatchEvent, WatchStage};

/// The most characters of the saved files' names that a round's heading shows.
const MAX_FILE_LIST_LENGTH: usize = 200;

/// Prints one event of a watch. When a round is due, this marks the previous round's report files
/// as having no result, and then lets the round start.
pub fn show_watch_event(event: WatchEvent, report_args: &ReportArgs) {
    match event {
        WatchEvent::RoundStarting {
            number,
            saved_files,
            approval,
        } => {
            if let Err(error) = invalidate_earlier_reports(&report_args.report_files()) {
                print_error(&error);
            }
            let mut heading = format!("\nround {number}");
            if !saved_files.is_empty() {
                heading += &format!(
                    ": {}",
                    excerpt(&saved_files.join(", "), MAX_FILE_LIST_LENGTH)
                );
            }
            print_stderr(paint(BOLD, heading));
            approval.grant();
        }
        WatchEvent::SelectionNote(note) => print_stderr(paint(DIM, note)),
        WatchEvent::StageFinished {
            stage,
            batch,
            changes,
        } => report_stage(stage, batch, &changes, report_args),
        // Only the dashboard watches a comparison.
        WatchEvent::Compared(_) => {}
        WatchEvent::Superseded => print_stderr(paint(CAUTION, "cancelled by a newer save")),
        WatchEvent::Failed(error) => print_error(&error),
        WatchEvent::WaitingForSave => print_stderr(paint(DIM, "watching for saves; Ctrl-C ends")),
    }
}

/// Prints the result of a round's replays or sessions, and how it differs from the last round. Only
/// sessions are written to the report files.
fn report_stage(
    stage: WatchStage,
    batch: FinishedBatch,
    changes: &RunSetDiff,
    report_args: &ReportArgs,
) {
    let report = report_args.build_report(batch.runs, batch.skipped);
    if stage == WatchStage::Sessions
        && let Err(error) = report_args.write_files(&report)
    {
        print_error(&error);
    }
    if report_args.json {
        print(serde_json::json!(report.to_json()));
        return;
    }

    render::print_batch_problems(&report);
    print_changes(changes);

    let stage_name = match stage {
        WatchStage::Replay => "replay",
        WatchStage::Sessions => "run",
    };
    let style = if report.summary.ok { GOOD } else { BAD };
    let mut totals = paint(style, format!("{stage_name}: {}", report.totals_line()));
    if !changes.scenarios.is_empty() {
        totals += &format!("; since the last round: {}", diff::totals_line(changes));
    }
    print(totals);
    if let Some(line) = report.not_tested_line() {
        print(paint(DIM, line));
    }
}
