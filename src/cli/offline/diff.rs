//! The `diff` command, which shows what changed between two sets of saved runs. The `compare`
//! command shares its report flags and its terminal output.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::tone_style;
use super::shared::{RUNS_HELP, RunsFolderArgs, exit_code};
use crate::analysis::diff::RunSetDiff;
use crate::analysis::report::diff as diff_report;
use crate::analysis::report::{ComparisonSection, ComparisonView, DiffReportContext};
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::base::user_file;
use crate::cli::console::{DIM, paint, print, print_json};
use crate::cli::context::CommandContext;
use crate::cli::report_files::ReportFile;
use crate::engine::jobs::saved_runs::diff_runs;
use crate::store::history;

/// The most lines that are printed of one section. The JSON output has them all.
const MAX_PRINTED_LINES: usize = 10;

/// Show what changed between two saved runs or batches
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox diff s02-bash-command-1a2b latest
  beacon-sandbox diff before/ after/ --markdown evidence.md

It exits 1 on a regression.")]
pub struct DiffCommandArgs {
    #[arg(help = RUNS_HELP)]
    before: PathBuf,
    /// What to compare it with, named in the same way
    after: PathBuf,
    #[command(flatten)]
    folder: RunsFolderArgs,
    #[command(flatten)]
    pub(super) report: DiffReportArgs,
}

// The flags that say how to report a diff. A doc comment here would become help.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct DiffReportArgs {
    /// Print one JSON document instead of the report
    #[arg(long)]
    pub json: bool,
    /// Also exit 1 if anything behaves differently; use it for a refactoring
    #[arg(long)]
    fail_on_change: bool,
    /// Also write the results as JUnit XML, where a regression is a failure
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a summary for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

/// Compares the runs and reports the differences. The exit code is a failure on a regression.
pub fn execute(args: &DiffCommandArgs, context: &CommandContext) -> Result<ExitCode> {
    let runs_folder = args.folder.path(context);
    let dirs_before = history::resolve_runs(&runs_folder, &args.before)?;
    let dirs_after = history::resolve_runs(&runs_folder, &args.after)?;
    let diff = diff_runs(&dirs_before, &dirs_after, &context.directories, None)?;
    args.report
        .print_and_write(&diff, &DiffReportContext::default())
}

impl DiffReportArgs {
    /// Returns the files that `--junit` and `--markdown` name.
    pub fn report_files(&self) -> Vec<ReportFile> {
        ReportFile::from_flags(self.junit.as_deref(), self.markdown.as_deref())
    }

    /// Prints the report, writes its files and returns the command's exit code.
    pub fn print_and_write(
        &self,
        diff: &RunSetDiff,
        context: &DiffReportContext,
    ) -> Result<ExitCode> {
        if self.json {
            print_json(&diff_report::to_json(diff, context, self.fail_on_change));
        } else {
            print_comparison(&ComparisonView::new(diff, context));
        }

        if let Some(path) = &self.junit {
            let document = diff_report::to_junit(diff, context, self.fail_on_change)?;
            user_file::replace(path, document.as_bytes())?;
        }
        if let Some(path) = &self.markdown {
            user_file::replace(path, diff_report::to_markdown(diff, context).as_bytes())?;
        }
        Ok(exit_code(diff_report::is_successful(
            diff,
            context,
            self.fail_on_change,
        )))
    }
}

fn print_comparison(view: &ComparisonView) {
    print(paint(
        tone_style(view.tone).bold(),
        one_line(&view.headline),
    ));
    print(paint(DIM, one_line(&view.scope)));
    view.sections.iter().for_each(print_section);
    if !view.notes.is_empty() {
        print("");
    }
    for note in &view.notes {
        print(paint(DIM, one_line(note)));
    }
}

/// Prints what differs between two sets of runs, with no headline.
pub fn print_changes(diff: &RunSetDiff) {
    let view = ComparisonView::new(diff, &DiffReportContext::default());
    view.sections.iter().for_each(print_section);
}

fn print_section(section: &ComparisonSection) {
    print(format!(
        "\n{}",
        paint(tone_style(section.tone).bold(), section.title)
    ));
    for line in section.lines.iter().take(MAX_PRINTED_LINES) {
        print(format!("  - {}", one_line(&line.text)));
        for detail in &line.details {
            print(format!("      {}", one_line(detail)));
        }
        if let Some(command) = &line.command {
            print(paint(DIM, format!("    {}", one_line(command))));
        }
    }
    let omitted = section.lines.len().saturating_sub(MAX_PRINTED_LINES);
    if omitted > 0 {
        print(paint(
            DIM,
            format!("  and {omitted} more, which --json lists"),
        ));
    }
}
