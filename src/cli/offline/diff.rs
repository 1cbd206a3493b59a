//! The `diff` command, which shows what changed between two sets of saved runs. The `compare`
//! command shares its report flags and its terminal output.

use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;

use super::change_coverage::print_change_coverage;
use super::render::{display_path, success_style};
use super::shared::{RUNS_HELP, RunsFolderArgs, exit_code};
use crate::analysis::diff::{ChangeDirection, RunPairDiff, RunSetDiff};
use crate::analysis::report::diff::{self as diff_report, DiffReportContext};
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::base::user_file;
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json};
use crate::cli::context::CommandContext;
use crate::cli::report_files::ReportFile;
use crate::store::history;

/// The most changes that are printed for a scenario in each direction (regression, improvement or
/// neutral). The JSON output has them all.
const MAX_PRINTED_CHANGES: usize = 25;

/// Show what changed between two runs, or two batches or folders of runs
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
    json: bool,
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
    let diff = RunSetDiff::between(&dirs_before, &dirs_after)?;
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
        report_context: &DiffReportContext,
    ) -> Result<ExitCode> {
        if self.json {
            print_json(&diff_report::to_json(diff, report_context));
        } else {
            print_diff_report(diff, report_context);
        }

        if let Some(path) = &self.junit {
            user_file::replace(path, diff_report::to_junit(diff)?.as_bytes())?;
        }
        if let Some(path) = &self.markdown {
            user_file::replace(
                path,
                diff_report::to_markdown(diff, report_context).as_bytes(),
            )?;
        }
        Ok(exit_code(has_no_regression(diff)))
    }
}

fn has_no_regression(diff: &RunSetDiff) -> bool {
    diff.count(ChangeDirection::Regression) == 0
}

/// Prints the changes, what was compared, the failures and warnings, the coverage and the totals.
fn print_diff_report(diff: &RunSetDiff, report_context: &DiffReportContext) {
    print_changes(diff);

    let unchanged_titles: Vec<String> = diff
        .scenarios
        .iter()
        .filter(|pair| pair.changes.is_empty())
        .map(RunPairDiff::title)
        .collect();
    if !unchanged_titles.is_empty() {
        print(paint(
            DIM,
            format!("unchanged: {}", unchanged_titles.join(", ")),
        ));
    }
    for line in diff_report::context_lines(diff) {
        print(paint(DIM, line));
    }
    for note in &report_context.notes {
        print(paint(DIM, note));
    }
    for line in diff_report::finding_lines(diff) {
        print(paint(CAUTION, one_line(&line)));
    }

    print_change_coverage(&report_context.change_coverage);
    print(paint(
        success_style(has_no_regression(diff)),
        diff_report::totals_line(diff),
    ));
}

/// Prints each scenario that has changes. The diff lists those with regressions first, so it is
/// printed in reverse to put them nearest to the shell's prompt.
pub fn print_changes(diff: &RunSetDiff) {
    for pair in diff.scenarios.iter().rev() {
        if pair.changes.is_empty() {
            continue;
        }
        let dir_before = display_path(pair.before.dir.as_ref());
        let dir_after = display_path(pair.after.dir.as_ref());
        let dirs = format!("{dir_before} → {dir_after}");
        print(format!(
            "{}  {}",
            paint(BOLD, pair.title()),
            paint(DIM, dirs)
        ));

        print_changes_in_direction(pair, ChangeDirection::Regression, BAD);
        print_changes_in_direction(pair, ChangeDirection::Improvement, GOOD);
        print_changes_in_direction(pair, ChangeDirection::Neutral, DIM);
        print("");
    }
}

fn print_changes_in_direction(pair: &RunPairDiff, direction: ChangeDirection, style: Style) {
    // The width is that of the longest label, "improvement".
    let label = paint(style, format!("{direction:11}"));
    let changes = pair
        .changes
        .iter()
        .filter(|change| change.direction == direction);
    for change in changes.take(MAX_PRINTED_CHANGES) {
        print(format!("  {label} {}", one_line(&change.to_string())));
    }

    let omitted = pair.count(direction).saturating_sub(MAX_PRINTED_CHANGES);
    if omitted > 0 {
        print(paint(
            DIM,
            format!("  and {omitted} more, which --json lists"),
        ));
    }
}
