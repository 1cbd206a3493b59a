//! The report flags that `run`, `verify` and `replay` share, and the last step of those commands:
//! printing the report, writing its files and choosing the exit code.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render;
use super::shared::exit_code;
use crate::analysis::judge::JudgeOptions;
use crate::analysis::report::{RunsReport, junit, markdown};
use crate::base::error::Result;
use crate::base::user_file;
use crate::cli::console::print_json;
use crate::cli::report_files::ReportFile;
use crate::store::{JudgedRun, SkippedScenario};

// The flags that say how strictly to judge and how to report. A doc comment here would become help.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct ReportArgs {
    /// Print one JSON document instead of the report
    #[arg(long)]
    pub json: bool,
    /// Also exit 1 on any INCONCLUSIVE, warning or skipped scenario, and if no Beacon was found
    #[arg(long)]
    pub strict: bool,
    /// Let known gaps fail like any other fault
    #[arg(long)]
    pub no_known_gaps: bool,
    /// Also exit 1 if a known gap no longer occurs
    #[arg(long)]
    pub fail_on_fixed_gaps: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write a Markdown summary for a pull request
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
}

impl ReportArgs {
    /// Returns the files that `--junit` and `--markdown` name.
    pub fn report_files(&self) -> Vec<ReportFile> {
        ReportFile::from_flags(self.junit.as_deref(), self.markdown.as_deref())
    }

    pub fn judge_options(&self) -> JudgeOptions {
        JudgeOptions {
            no_known_gaps: self.no_known_gaps,
            // No flag gives the key that a run's files are searched for. The engine supplies it.
            ..JudgeOptions::default()
        }
    }

    /// Adds up the runs, applying `--strict` and `--fail-on-fixed-gaps`.
    pub fn build_report(&self, runs: Vec<JudgedRun>, skipped: Vec<SkippedScenario>) -> RunsReport {
        let mut report = RunsReport::new(runs, skipped, self.strict);
        if self.fail_on_fixed_gaps {
            report.require_no_fixed_gap();
        }
        report
    }

    /// Prints the report, writes its files and returns the command's exit code.
    pub fn print_and_write(&self, report: &RunsReport) -> Result<ExitCode> {
        if self.json {
            print_json(&report.to_json());
        } else {
            render::print_report(report);
        }
        self.write_files(report)
    }

    /// Writes the report's files and returns the command's exit code, printing nothing. If one file
    /// cannot be written, the other still is, and the first error is returned.
    pub fn write_files(&self, report: &RunsReport) -> Result<ExitCode> {
        let junit_result = self.write_junit(report);
        let markdown_result = self.write_markdown(report);
        junit_result?;
        markdown_result?;
        Ok(exit_code(report.summary.ok))
    }

    fn write_junit(&self, report: &RunsReport) -> Result<()> {
        match &self.junit {
            Some(path) => user_file::replace(path, junit::render_runs(report)?.as_bytes()),
            None => Ok(()),
        }
    }

    fn write_markdown(&self, report: &RunsReport) -> Result<()> {
        match &self.markdown {
            Some(path) => user_file::replace(path, markdown::render_runs(report).as_bytes()),
            None => Ok(()),
        }
    }
}
