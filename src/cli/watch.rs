//! `run --watch`, as the terminal shows it.

use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_error, print_stderr};
use super::frontend::ConsoleFrontend;
use super::offline::render::{self, VerdictDetailLevel};
use super::offline::{ReportArgs, print_changes};
use super::report_files::invalidate_earlier_reports;
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::diff;
use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::base::text::excerpt;
use crate::engine::jobs::launch::{BatchFrontend, FinishedBatch};
use crate::engine::jobs::watch::{WatchEvent, WatchFrontend, WatchStage};
use crate::engine::runner::PlannedBatch;
use crate::store::verdict::{FindingSeverity, Verdict, VerdictOutcome};

/// Prints each round, and writes the report's files anew.
pub struct ConsoleWatchFrontend<'a> {
    pub console: ConsoleFrontend,
    pub report_args: &'a ReportArgs,
}

impl BatchFrontend for ConsoleWatchFrontend<'_> {
    fn progress(&self) -> ProgressReporter {
        self.console.progress()
    }

    async fn run_unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.console.run_unless_stopped(work).await
    }

    async fn run_batch(
        &mut self,
        plan: impl Future<Output = Result<PlannedBatch>>,
    ) -> Result<Option<FinishedBatch>> {
        self.console.run_batch(plan).await
    }
}

impl WatchFrontend for ConsoleWatchFrontend<'_> {
    fn handle_event(&mut self, news: WatchEvent) {
        if let WatchEvent::RoundStarted { .. } = news {
            let _ = invalidate_earlier_reports(&self.report_args.report_files())
                .inspect_err(print_error);
        }
        match news {
            WatchEvent::RoundStarted { number, saved } if saved.is_empty() => {
                print_stderr(paint(BOLD, format!("\nround {number}")))
            }
            WatchEvent::RoundStarted { number, saved } => print_stderr(paint(
                BOLD,
                format!("\nround {number}: {}", excerpt(&saved.join(", "), 200)),
            )),
            WatchEvent::SelectionNote(reason) => print_stderr(paint(DIM, reason)),
            WatchEvent::StageFinished {
                stage,
                ended,
                changes,
            } => self.results(stage, ended, &changes),
            WatchEvent::Superseded => print_stderr(paint(CAUTION, "cancelled by a newer save")),
            WatchEvent::Failed(problem) => print_error(&problem),
            WatchEvent::WaitingForSave => {
                print_stderr(paint(DIM, "watching for saves; Ctrl-C ends"))
            }
        }
    }
}

impl ConsoleWatchFrontend<'_> {
    fn results(
        &self,
        stage: WatchStage,
        FinishedBatch { runs, skipped, .. }: FinishedBatch,
        changes: &RunSetDiff,
    ) {
        let report = self.report_args.build_report(runs, skipped);
        if stage == WatchStage::Sessions {
            let _ = self
                .report_args
                .write_files(&report)
                .inspect_err(print_error);
        }
        if self.report_args.json {
            return print(serde_json::json!(report.to_json()));
        }
        let is_news = |verdict: &Verdict| {
            verdict.outcome != VerdictOutcome::Pass
                || !verdict.fixed_gaps.is_empty()
                || verdict
                    .findings_with_severity(FindingSeverity::Warn)
                    .next()
                    .is_some()
        };
        report
            .runs
            .iter()
            .filter(|run| is_news(&run.verdict))
            .for_each(|run| render::print_run(run, VerdictDetailLevel::Brief));
        print_changes(changes);
        let since = if changes.scenarios.is_empty() {
            String::new()
        } else {
            format!("; since the last round: {}", diff::totals_line(changes))
        };
        let name = if stage == WatchStage::Replay {
            "replay"
        } else {
            "run"
        };
        print(format!(
            "{}{since}",
            paint(
                if report.summary.ok { GOOD } else { BAD },
                format!("{name}: {}", report.totals_line())
            )
        ));
        report
            .not_tested_line()
            .iter()
            .for_each(|line| print(paint(DIM, line)));
    }
}
