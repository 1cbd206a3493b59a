//! `diff`, whose report `compare` shares.

use std::path::PathBuf;
use std::process::ExitCode;

use super::exercise;
use super::render::short;
use super::shared::{RUNS_HELP, RunsFolder, exit_code};
use crate::analysis::diff::{Diff, Direction, RunDiff};
use crate::analysis::report::diff::{self as written, Circumstances};
use crate::base::problem::Result;
use crate::base::text::one_line;
use crate::base::user_file;
use crate::cli::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json};
use crate::cli::report_files::ReportFile;
use crate::cli::setting::Setting;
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
pub struct Args {
    #[arg(help = RUNS_HELP)]
    before: PathBuf,
    /// What to compare it with, named in the same way
    after: PathBuf,
    #[command(flatten)]
    folder: RunsFolder,
    #[command(flatten)]
    pub(super) report: DiffArgs,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Report")]
pub struct DiffArgs {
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

pub fn execute(args: &Args, setting: &Setting) -> Result<ExitCode> {
    let runs = args.folder.path(setting);
    let diff = Diff::between(
        &history::resolve(&runs, &args.before)?,
        &history::resolve(&runs, &args.after)?,
    )?;
    args.report.finish(&diff, &Circumstances::default())
}

impl DiffArgs {
    pub fn files(&self) -> Vec<ReportFile> {
        ReportFile::named(self.junit.as_deref(), self.markdown.as_deref())
    }

    /// Prints the report, writes its files and gives the exit code.
    pub fn finish(&self, diff: &Diff, around: &Circumstances) -> Result<ExitCode> {
        if self.json {
            print_json(&written::json(diff, around));
        } else {
            render(diff, around);
        }
        self.junit
            .iter()
            .try_for_each(|path| user_file::replace(path, written::junit(diff)?.as_bytes()))?;
        self.markdown.iter().try_for_each(|path| {
            user_file::replace(path, written::markdown(diff, around).as_bytes())
        })?;
        Ok(exit_code(diff.count(Direction::Regression) == 0))
    }
}

/// Each scenario that has any. Regressions go last, where the eye lands.
pub fn show_changes(diff: &Diff) {
    for one in diff
        .scenarios
        .iter()
        .filter(|one| !one.changes.is_empty())
        .rev()
    {
        let dirs = [&one.before, &one.after].map(|side| short(side.dir.as_ref()));
        print(format!(
            "{}  {}",
            paint(BOLD, one.title()),
            paint(DIM, dirs.join(" → "))
        ));
        for (direction, style) in [
            (Direction::Regression, BAD),
            (Direction::Improvement, GOOD),
            (Direction::Neutral, DIM),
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

fn render(diff: &Diff, around: &Circumstances) {
    show_changes(diff);
    let unchanged: Vec<String> = diff
        .scenarios
        .iter()
        .filter(|one| one.changes.is_empty())
        .map(RunDiff::title)
        .collect();
    let notes = (!unchanged.is_empty()).then(|| format!("unchanged: {}", unchanged.join(", ")));
    notes
        .into_iter()
        .chain(written::context(diff))
        .chain(around.notes.clone())
        .for_each(|note| print(paint(DIM, note)));
    written::findings(diff)
        .iter()
        .for_each(|finding| print(paint(CAUTION, one_line(finding))));
    exercise::show(&around.exercise);
    print(paint(
        if diff.count(Direction::Regression) == 0 {
            GOOD
        } else {
            BAD
        },
        written::totals(diff),
    ));
}
