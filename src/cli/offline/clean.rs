//! The `clean` command, which deletes saved runs and leaves everything else in their folder.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use super::render::PLAIN;
use super::shared::exit_code;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::cli::console::{paint, print, print_error};
use crate::cli::context::CommandContext;
use crate::engine::jobs::saved_runs::{self, CleanupPlan};
use crate::store::clean::{self, RetentionPolicy};
use crate::store::history::{RunHistoryEntry, SavedRunStatus};

/// Delete saved runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox clean --keep 50
  beacon-sandbox clean --older-than 7d --dry-run

With neither limit, every run is deleted. With both, only a run that is beyond both is.
The runs of `rules` and `explore` are deleted too, and --keep counts each of those separately.")]
pub struct CleanArgs {
    /// The folder of runs [default: ./runs if it exists, else your data directory]
    #[arg(long, alias = "out", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Keep the newest N runs
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Delete only runs older than this, such as 12h, 7d or 2w
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Option<Duration>,
    /// List what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

/// Parses an age such as `12h` or `7d`. The error is the message that the user sees.
fn parse_age(text: &str) -> Result<Duration, String> {
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| "give a number and a unit, such as 30m, 12h, 7d or 2w".to_owned())
}

/// Deletes the runs that the limits do not keep, or lists them for `--dry-run`. The exit code is a
/// failure if one of them could not be deleted.
pub fn execute(args: &CleanArgs, context: &CommandContext) -> Result<ExitCode> {
    let directories = &context.directories;
    let runs_folder = args.dir.as_ref().unwrap_or(&context.runs_dir);
    let policy = RetentionPolicy {
        newest_count: args.keep.unwrap_or(0),
        younger_than: args.older_than,
    };
    let mut plan = saved_runs::plan_cleanup(runs_folder, policy)?;

    let deleted_count = if args.dry_run {
        for run in &plan.deletable_runs {
            print(paint(PLAIN, directories.abbreviate_path(&run.dir)));
        }
        plan.deletable_runs.len()
    } else {
        delete_runs(&mut plan)
    };

    for path in &plan.non_run_folders {
        let path = directories.abbreviate_path(path);
        print(paint(
            PLAIN,
            format!("left {path}: it may not be part of a run"),
        ));
    }
    let verb = if args.dry_run {
        "would delete"
    } else {
        "deleted"
    };
    print(format!(
        "{verb} {} in {}, leaving {}{}",
        pluralize(deleted_count, "run"),
        paint(PLAIN, directories.abbreviate_path(runs_folder)),
        plan.runs.len() - deleted_count,
        in_progress_suffix(&plan.runs),
    ));
    Ok(exit_code(deleted_count == plan.deletable_runs.len()))
}

/// Deletes the plan's deletable runs, prints each error, and returns how many were deleted.
/// Whatever had to be left inside a run's folder is added to `plan.non_run_folders`.
fn delete_runs(plan: &mut CleanupPlan) -> usize {
    let mut deleted_count = 0;
    for run in &plan.deletable_runs {
        match clean::delete_run(&run.dir) {
            Ok(paths_left) => {
                deleted_count += 1;
                plan.non_run_folders.extend(paths_left);
            }
            Err(error) => print_error(&error),
        }
    }
    for folder in &plan.generated_run_folders {
        // This fails, as it should, unless the folder is empty.
        let _ = std::fs::remove_dir(folder);
    }
    deleted_count
}

/// Returns a suffix such as ` (2 in progress)`, or an empty string if no run is in progress.
fn in_progress_suffix(runs: &[RunHistoryEntry]) -> String {
    let count = runs
        .iter()
        .filter(|run| run.status == SavedRunStatus::InProgress)
        .count();
    if count == 0 {
        return String::new();
    }
    format!(" ({count} in progress)")
}
