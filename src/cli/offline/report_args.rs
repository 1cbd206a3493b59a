//! The flags and the ending that `run`, `verify` and `replay` share.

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
    /// Also write a summary for a pull request
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
}

impl ReportArgs {
    pub fn report_files(&self) -> Vec<ReportFile> {
        ReportFile::from_flags(self.junit.as_deref(), self.markdown.as_deref())
    }

    pub fn judge_options(&self) -> JudgeOptions {
        JudgeOptions {
            no_known_gaps: self.no_known_gaps,
            api_key: None,
        }
    }

    pub fn build_report(&self, runs: Vec<JudgedRun>, skipped: Vec<SkippedScenario>) -> RunsReport {
        let mut report = RunsReport::new(runs, skipped, self.strict);
        if self.fail_on_fixed_gaps {
            report.require_no_fixed_gap();
        }
        report
    }

    /// Prints the report, writes its files and gives the exit code.
    pub fn print_and_write(&self, report: &RunsReport) -> Result<ExitCode> {
        if self.json {
            print_json(&report.to_json());
        } else {
            render::print_report(report);
        }
        self.write_files(report)
    }

    /// Writes the report's files and gives the exit code, printing nothing.
    pub fn write_files(&self, report: &RunsReport) -> Result<ExitCode> {
        let xml = self
            .junit
            .as_deref()
            .map(|path| user_file::replace(path, junit::render_runs(report)?.as_bytes()));
        let summary = self
            .markdown
            .as_deref()
            .map(|path| user_file::replace(path, markdown::render_runs(report).as_bytes()));
        xml.into_iter().chain(summary).collect::<Result<()>>()?;
        Ok(exit_code(report.summary.ok))
    }
}
