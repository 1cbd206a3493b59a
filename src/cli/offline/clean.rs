//! `clean`.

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
use crate::store::history::SavedRunStatus;

/// Delete saved runs, and nothing else
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox clean --keep 50
  beacon-sandbox clean --older-than 7d --dry-run

With neither limit, every run goes. With both, a run goes only if both let it.
The runs of `rules` and of `explore` go too, and each of those has its own newest N.")]
pub struct CleanArgs {
    /// The folder of runs [default: ./runs if it exists, else your data directory]
    #[arg(long, alias = "out", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Keep the newest N runs
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Delete only runs older than this, such as 12h, 7d or 2w
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Option<Duration>,
    /// List what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

fn age(text: &str) -> Result<Duration, String> {
    let signed = text
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    signed
        .and_then(Duration::try_from)
        .map_err(|_| "give a number and a unit, such as 30m, 12h, 7d or 2w".to_owned())
}

pub fn execute(args: &CleanArgs, setting: &CommandContext) -> Result<ExitCode> {
    let folder = args.dir.as_ref().unwrap_or(&setting.runs_dir);
    let keep = RetentionPolicy {
        newest_count: args.keep.unwrap_or(0),
        younger_than: args.older_than,
    };
    let CleanupPlan {
        runs,
        deletable_runs: surplus,
        non_run_folders: mut foreign,
        generated_run_folders: subfolders,
    } = saved_runs::plan_cleanup(folder, keep)?;
    let gone = if args.dry_run {
        surplus
            .iter()
            .for_each(|run| print(paint(PLAIN, setting.directories.abbreviate_path(&run.dir))));
        surplus.len()
    } else {
        let deleted = surplus
            .iter()
            .filter_map(|run| clean::delete_run(&run.dir).inspect_err(print_error).ok());
        let gone = deleted
            .map(|left_inside| foreign.extend(left_inside))
            .count();
        // Only one that is empty by now goes.
        subfolders
            .iter()
            .for_each(|folder| _ = std::fs::remove_dir(folder));
        gone
    };
    for path in &foreign {
        print(paint(
            PLAIN,
            format!(
                "left {}: it is not surely part of a run",
                setting.directories.abbreviate_path(path)
            ),
        ));
    }
    let running = runs
        .iter()
        .filter(|run| run.status == SavedRunStatus::InProgress)
        .count();
    print(format!(
        "{} {} in {}, leaving {}{}",
        if args.dry_run {
            "would delete"
        } else {
            "deleted"
        },
        pluralize(gone, "run"),
        paint(PLAIN, setting.directories.abbreviate_path(folder)),
        runs.len() - gone,
        if running > 0 {
            format!(" ({running} in progress)")
        } else {
            String::new()
        },
    ));
    Ok(exit_code(gone == surplus.len()))
}
