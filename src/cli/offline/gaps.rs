//! `gaps`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::{PLAIN, print_table};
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

pub fn execute(args: &GapsArgs, setting: &CommandContext) -> Result<ExitCode> {
    let (suite, runs) = (
        args.folders.load_suite(setting)?,
        args.folders.runs_dir(setting),
    );
    let folder = UserGapFolder::for_suite(&suite, &setting.directories);
    let place = paint(PLAIN, setting.directories.abbreviate_path(&folder.path));
    suite
        .gaps_and_mappings
        .notes
        .iter()
        .for_each(|text| print_note(text));
    if args.write {
        print(format!(
            "wrote {} to {place}",
            pluralize(folder.copy_shipped_gaps()?.len(), "gap")
        ));
    } else if let Some(run) = &args.draft {
        let verifier = RunVerifier::new(
            &setting.directories,
            args.folders.suite_path(setting),
            JudgeOptions::default(),
        )?;
        let path = gaps::draft_gap(
            &folder,
            &verifier,
            &history::resolve_one(&runs, run)?,
            args.check.as_deref(),
        )?;
        print(format!(
            "wrote {}",
            paint(PLAIN, setting.directories.abbreviate_path(&path))
        ));
        print_stderr(
            "give it a telling `id` and `reason`; `verify` on the run shows what it excuses",
        );
    } else {
        let listings =
            gaps::list_with_status(&suite.gaps_and_mappings, &history::list_runs(&runs)?);
        if !args.drop_fixed && args.drop.is_empty() {
            return Ok(list(args, &listings, setting));
        }
        let fixed = listings
            .iter()
            .filter(|gap| args.drop_fixed && gap.can_be_dropped());
        let ids: Vec<String> = fixed
            .map(|gap| gap.id.clone())
            .chain(args.drop.clone())
            .collect();
        if ids.is_empty() {
            return Err(
                UserError::new("no run of your last build shows a fixed gap").with_fix(
                    "build, and run the scenario that `beacon-sandbox gaps` names for it",
                ),
            );
        }
        folder.drop_gaps(&ids)?;
        ids.iter()
            .for_each(|id| print(format!("dropped {}", paint(BOLD, id))));
        print_stderr(format!("commit {place} with your fix"));
    }
    Ok(ExitCode::SUCCESS)
}

fn list(args: &GapsArgs, listings: &[GapListEntry], setting: &CommandContext) -> ExitCode {
    let fixed = listings
        .iter()
        .filter(|gap| gap.state == GapStatus::Fixed)
        .count();
    let code = exit_code(fixed == 0 || !args.fail_on_fixed_gaps);
    if args.json {
        print_json(&serde_json::json!({ "gaps": listings }));
        return code;
    }
    let row = |gap: &GapListEntry| {
        let source = match (&gap.file, gap.state) {
            (Some(file), _) => setting
                .directories
                .abbreviate_path(file.parent().unwrap_or(file)),
            (None, GapStatus::Dropped) => FIXED_GAPS_FILE.to_owned(),
            (None, _) => "shipped".to_owned(),
        };
        let style = match gap.state {
            GapStatus::Occurred => ACCENT,
            GapStatus::Fixed => GOOD,
            GapStatus::NotSeen | GapStatus::Dropped => DIM,
        };
        let build = gap
            .beacon
            .as_ref()
            .and_then(|name| name.rsplit('/').next())
            .map(|name| format!(" in {name}"));
        vec![
            (BOLD, gap.id.clone()),
            (style, format!("{}{}", gap.state, build.unwrap_or_default())),
            (DIM, source),
            (DIM, gap.scenario.clone().unwrap_or_default()),
            (
                PLAIN,
                excerpt(gap.reason.as_deref().unwrap_or_default(), 70),
            ),
        ]
    };
    print_table("", &listings.iter().map(row).collect::<Vec<_>>());
    if fixed > 0 {
        print_stderr(format!(
            "{} fixed; --drop-fixed keeps it so",
            pluralize(fixed, "gap")
        ));
    }
    code
}
