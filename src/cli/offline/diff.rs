//! `diff`, whose report `compare` shares.

use std::path::PathBuf;
use std::process::ExitCode;

use super::change_coverage;
use super::render::display_path;
use super::shared::{RUNS_HELP, RunsFolderArgs, exit_code};
use crate::analysis::diff::{ChangeDirection, RunPairDiff, RunSetDiff};
use crate::analysis::report::diff::{self as written, DiffReportContext};
use crate::base::error::Result;
use crate::base::text::one_line;
use crate::base::user_file;
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json};
use crate::cli::context::CommandContext;
use crate::cli::report_files::ReportFile;
use crate::store::history;

/// How many changes of one direction the terminal shows for a scenario. The files and JSON have all.
const SHOWN: usize = 25;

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

pub fn execute(args: &DiffCommandArgs, setting: &CommandContext) -> Result<ExitCode> {
    let runs = args.folder.path(setting);
    let diff = RunSetDiff::between(
        &history::resolve(&runs, &args.before)?,
        &history::resolve(&runs, &args.after)?,
    )?;
    args.report
        .print_and_write(&diff, &DiffReportContext::default())
}

impl DiffReportArgs {
    pub fn report_files(&self) -> Vec<ReportFile> {
        ReportFile::from_flags(self.junit.as_deref(), self.markdown.as_deref())
    }

    /// Prints the report, writes its files and gives the exit code.
    pub fn print_and_write(
        &self,
        diff: &RunSetDiff,
        around: &DiffReportContext,
    ) -> Result<ExitCode> {
        if self.json {
            print_json(&written::to_json(diff, around));
        } else {
            render(diff, around);
        }
        self.junit
            .iter()
            .try_for_each(|path| user_file::replace(path, written::to_junit(diff)?.as_bytes()))?;
        self.markdown.iter().try_for_each(|path| {
            user_file::replace(path, written::to_markdown(diff, around).as_bytes())
        })?;
        Ok(exit_code(diff.count(ChangeDirection::Regression) == 0))
    }
}

/// Each scenario that has any. Regressions go last, where the eye lands.
pub fn print_changes(diff: &RunSetDiff) {
    for one in diff
        .scenarios
        .iter()
        .filter(|one| !one.changes.is_empty())
        .rev()
    {
        let dirs = [&one.before, &one.after].map(|side| display_path(side.dir.as_ref()));
        print(format!(
            "{}  {}",
            paint(BOLD, one.title()),
            paint(DIM, dirs.join(" → "))
        ));
        for (direction, style) in [
            (ChangeDirection::Regression, BAD),
            (ChangeDirection::Improvement, GOOD),
            (ChangeDirection::Neutral, DIM),
        ] {
            for change in one
                .changes
                .iter()
                .filter(|change| change.direction == direction)
                .take(SHOWN)
            {
                print(format!(
                    "  {} {}",
                    paint(style, format!("{direction:11}")),
                    one_line(&change.to_string())
                ));
            }
            if let Some(more @ 1..) = one.count(direction).checked_sub(SHOWN) {
                print(paint(DIM, format!("  and {more} more, which --json lists")));
            }
        }
        print("");
    }
}

fn render(diff: &RunSetDiff, around: &DiffReportContext) {
    print_changes(diff);
    let unchanged: Vec<String> = diff
        .scenarios
        .iter()
        .filter(|one| one.changes.is_empty())
        .map(RunPairDiff::title)
        .collect();
    let notes = (!unchanged.is_empty()).then(|| format!("unchanged: {}", unchanged.join(", ")));
    notes
        .into_iter()
        .chain(written::context_lines(diff))
        .chain(around.notes.clone())
        .for_each(|note| print(paint(DIM, note)));
    written::finding_lines(diff)
        .iter()
        .for_each(|finding| print(paint(CAUTION, one_line(finding))));
    change_coverage::print_change_coverage(&around.change_coverage);
    print(paint(
        if diff.count(ChangeDirection::Regression) == 0 {
            GOOD
        } else {
            BAD
        },
        written::totals_line(diff),
    ));
}
