//! `run --watch`, as the terminal shows it.

use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, complain, paint, print, tell};
use super::report_files::withdraw_earlier_reports;
use super::saved::render::{self, Detail};
use super::saved::{ReportArgs, show_changes};
use super::viewer::Console;
use crate::analysis::diff::Diff;
use crate::analysis::report::diff;
use crate::base::problem::Result;
use crate::base::progress::Progress;
use crate::base::text::excerpt;
use crate::engine::jobs::launch::{Ended, Viewer};
use crate::engine::jobs::watch::{Audience, News, Stage};
use crate::engine::runner::Batch;
use crate::store::verdict::{Outcome, Severity, Verdict};

/// Prints each round, and writes the report's files anew.
pub struct Rounds<'a> {
    pub console: Console,
    pub report: &'a ReportArgs,
}

impl Viewer for Rounds<'_> {
    fn progress(&self) -> Progress {
        self.console.progress()
    }

    async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.console.unless_stopped(work).await
    }

    async fn watch(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Option<Ended>> {
        self.console.watch(plan).await
    }
}

impl Audience for Rounds<'_> {
    fn hear(&mut self, news: News) {
        if let News::Round { .. } = news {
            let _ = withdraw_earlier_reports(&self.report.files()).inspect_err(complain);
        }
        match news {
            News::Round { number, saved } if saved.is_empty() => {
                tell(paint(BOLD, format!("\nround {number}")))
            }
            News::Round { number, saved } => tell(paint(
                BOLD,
                format!("\nround {number}: {}", excerpt(&saved.join(", "), 200)),
            )),
            News::Chose(reason) => tell(paint(DIM, reason)),
            News::Results {
                stage,
                ended,
                changes,
            } => self.results(stage, ended, &changes),
            News::Superseded => tell(paint(CAUTION, "cancelled by a newer save")),
            News::Failed(problem) => complain(&problem),
            News::Waiting => tell(paint(DIM, "watching for saves; Ctrl-C ends")),
        }
    }
}

impl Rounds<'_> {
    fn results(&self, stage: Stage, Ended { runs, skipped, .. }: Ended, changes: &Diff) {
        let report = self.report.report(runs, skipped);
        if stage == Stage::Sessions {
            let _ = self.report.write_files(&report).inspect_err(complain);
        }
        if self.report.json {
            return print(serde_json::json!(report.json()));
        }
        let is_news = |verdict: &Verdict| {
            verdict.outcome != Outcome::Pass
                || !verdict.fixed_gaps.is_empty()
                || verdict.with(Severity::Warn).next().is_some()
        };
        report
            .runs
            .iter()
            .filter(|run| is_news(&run.verdict))
            .for_each(|run| render::run(run, Detail::Brief));
        show_changes(changes);
        let since = if changes.scenarios.is_empty() {
            String::new()
        } else {
            format!("; since the last round: {}", diff::totals(changes))
        };
        let name = if stage == Stage::Replay {
            "replay"
        } else {
            "run"
        };
        print(format!(
            "{}{since}",
            paint(
                if report.summary.ok { GOOD } else { BAD },
                format!("{name}: {}", report.totals())
            )
        ));
        report
            .not_tested()
            .iter()
            .for_each(|line| print(paint(DIM, line)));
    }
}
