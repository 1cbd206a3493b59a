//! The `gaps` command, which lists the known gaps and edits the user's own folder of them.
//!
//! A gap is a known fault of Beacon or of an agent that does not fail a run. Once a gap is dropped,
//! its fault fails runs again.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::render::{PLAIN, TerminalTableRow, print_table};
use super::shared::{RUN_HELP, exit_code};
use crate::analysis::judge::JudgeOptions;
use crate::base::error::{Result, UserError};
use crate::base::text::{excerpt, pluralize};
use crate::cli::args::FolderArgs;
use crate::cli::console::{
    ACCENT, BOLD, DIM, GOOD, paint, print, print_json, print_note, print_stderr,
};
use crate::cli::context::CommandContext;
use crate::engine::jobs::RunVerifier;
use crate::engine::jobs::gaps::{self, GapListEntry, GapStatus, UserGapFolder};
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::store::history;

/// The width at which a gap's reason is cut in the list.
const MAX_REASON_WIDTH: usize = 70;

/// List the known gaps and how each last fared, or keep them in your repository
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox gaps --drop-fixed
  beacon-sandbox gaps --draft latest --check capture.mcp

Your own gaps are in a `gaps` folder beside your scenarios. Commit it with your change.")]
pub struct GapsArgs {
    /// Copy the shipped gaps into your repository
    #[arg(long, group = "act")]
    write: bool,
    /// Drop the gaps that your last build has fixed, so that they fail if they come back
    #[arg(long, group = "act")]
    drop_fixed: bool,
    /// Drop this gap, whatever the runs say; the flag may repeat
    #[arg(long, value_name = "ID", group = "act")]
    drop: Vec<String>,
    #[arg(long, value_name = "RUN", group = "act", help = format!("Draft a gap from a run's finding. {RUN_HELP}"))]
    draft: Option<PathBuf>,
    /// The finding to draft it from, such as capture.mcp [default: the first]
    #[arg(long, requires = "draft")]
    check: Option<String>,
    /// Exit 1 if a listed gap no longer occurs
    #[arg(long, conflicts_with = "act")]
    fail_on_fixed_gaps: bool,
    /// Print the list as one JSON document
    #[arg(long, conflicts_with = "act")]
    json: bool,
    #[command(flatten)]
    folders: FolderArgs,
}

/// Copies, drafts or drops gaps as the flags ask. With none of those flags, lists the gaps.
pub fn execute(args: &GapsArgs, context: &CommandContext) -> Result<ExitCode> {
    let suite = args.folders.load_suite(context)?;
    let runs_folder = args.folders.runs_dir(context);
    let gap_folder = UserGapFolder::for_suite(&suite, &context.directories);
    let gap_folder_name = paint(PLAIN, context.directories.abbreviate_path(&gap_folder.path));
    for note in &suite.gaps_and_mappings.notes {
        print_note(note);
    }

    if args.write {
        let copied_count = gap_folder.copy_shipped_gaps()?.len();
        print(format!(
            "wrote {} to {gap_folder_name}",
            pluralize(copied_count, "gap")
        ));
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(run_argument) = &args.draft {
        draft_gap(args, context, &gap_folder, &runs_folder, run_argument)?;
        return Ok(ExitCode::SUCCESS);
    }

    let saved_runs = history::list_runs(&runs_folder)?;
    let entries = gaps::list_with_status(&suite.gaps_and_mappings, &saved_runs);
    if !args.drop_fixed && args.drop.is_empty() {
        return Ok(list_gaps(args, &entries, context));
    }

    let ids = gap_ids_to_drop(args, &entries)?;
    gap_folder.drop_gaps(&ids)?;
    for id in &ids {
        print(format!("dropped {}", paint(BOLD, id)));
    }
    print_stderr(format!("commit {gap_folder_name} with your fix"));
    Ok(ExitCode::SUCCESS)
}

/// Writes a gap file that excuses a finding of the run that `run_argument` names.
fn draft_gap(
    args: &GapsArgs,
    context: &CommandContext,
    gap_folder: &UserGapFolder,
    runs_folder: &Path,
    run_argument: &Path,
) -> Result<()> {
    let verifier = RunVerifier::new(
        &context.directories,
        args.folders.suite_path(context),
        JudgeOptions::default(),
    )?;
    let run_dir = history::resolve_single_run(runs_folder, run_argument)?;
    let gap_file = gaps::draft_gap(gap_folder, &verifier, &run_dir, args.check.as_deref())?;

    print(format!(
        "wrote {}",
        paint(PLAIN, context.directories.abbreviate_path(&gap_file))
    ));
    print_stderr("give it a telling `id` and `reason`; `verify` on the run shows what it excuses");
    Ok(())
}

/// Returns the ids that `--drop-fixed` and `--drop` select. It is an error if they select none.
fn gap_ids_to_drop(args: &GapsArgs, entries: &[GapListEntry]) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    if args.drop_fixed {
        let fixed_gaps = entries.iter().filter(|gap| gap.can_be_dropped());
        ids.extend(fixed_gaps.map(|gap| gap.id.clone()));
    }
    ids.extend_from_slice(&args.drop);

    if ids.is_empty() {
        return Err(
            UserError::new("no run of your last build shows a fixed gap")
                .with_fix("build, and run the scenario that `beacon-sandbox gaps` names for it"),
        );
    }
    Ok(ids)
}

/// Prints the gaps as JSON or as a table, and returns the command's exit code.
fn list_gaps(args: &GapsArgs, entries: &[GapListEntry], context: &CommandContext) -> ExitCode {
    let fixed_count = entries
        .iter()
        .filter(|gap| gap.state == GapStatus::Fixed)
        .count();
    if args.json {
        print_json(&serde_json::json!({ "gaps": entries }));
    } else {
        let rows: Vec<_> = entries
            .iter()
            .map(|gap| gap_table_row(gap, context))
            .collect();
        print_table("", &rows);
        if fixed_count > 0 {
            let fixed_gaps = pluralize(fixed_count, "gap");
            print_stderr(format!("{fixed_gaps} fixed; --drop-fixed keeps it so"));
        }
    }
    exit_code(fixed_count == 0 || !args.fail_on_fixed_gaps)
}

/// Returns a table row with a gap's id, its status, where it is defined, a scenario that shows it,
/// and its reason.
fn gap_table_row(gap: &GapListEntry, context: &CommandContext) -> TerminalTableRow {
    let status_style = match gap.state {
        GapStatus::Occurred => ACCENT,
        GapStatus::Fixed => GOOD,
        GapStatus::NotSeen | GapStatus::Dropped => DIM,
    };
    // `gap.beacon` labels the build that the status comes from. That may be a file path, of which
    // the last part is enough.
    let build_name = gap.beacon.as_ref().and_then(|name| name.rsplit('/').next());
    let status = match build_name {
        Some(name) => format!("{} in {name}", gap.state),
        None => gap.state.to_string(),
    };
    let source = match (&gap.file, gap.state) {
        (Some(file), _) => context
            .directories
            .abbreviate_path(file.parent().unwrap_or(file)),
        (None, GapStatus::Dropped) => FIXED_GAPS_FILE.to_owned(),
        (None, _) => "shipped".to_owned(),
    };
    let reason = gap.reason.as_deref().unwrap_or_default();

    vec![
        (BOLD, gap.id.clone()),
        (status_style, status),
        (DIM, source),
        (DIM, gap.scenario.clone().unwrap_or_default()),
        (PLAIN, excerpt(reason, MAX_REASON_WIDTH)),
    ]
}
