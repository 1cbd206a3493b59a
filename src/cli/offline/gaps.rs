//! The `gaps` command, which lists the known gaps and edits the user's own folder of them.
//!
//! A gap is a known fault of Beacon or of an agent that does not fail a run. Once a gap is dropped,
//! its fault fails runs again.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::gap_list::print_gap_list;
use super::render::PLAIN;
use super::shared::{RUN_HELP, exit_code};
use crate::agent::AgentName;
use crate::analysis::judge::JudgeOptions;
use crate::base::error::{Result, UserError};
use crate::base::text::pluralize;
use crate::cli::args::FolderArgs;
use crate::cli::console::{BOLD, paint, print, print_json, print_note, print_stderr};
use crate::cli::context::CommandContext;
use crate::engine::jobs::RunVerifier;
use crate::engine::jobs::gaps::{self, GapFilter, GapListEntry, GapStatus, UserGapFolder};
use crate::format::scenario::gap_triage::{GapOwner, GapSeverity};
use crate::store::history;

/// List the known faults, worst first, or print one as a bug report
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox gaps --severity high --owner beacon
  beacon-sandbox gaps splunk-gets-secrets
  beacon-sandbox gaps --drop-fixed
  beacon-sandbox gaps --draft latest --check capture.mcp

A known gap is a confirmed fault of Beacon or of an agent. It does not fail a run.
Your own gaps are in a `gaps` folder beside your scenarios. Commit it with your change.")]
pub struct GapsArgs {
    /// Print this gap as a bug report, in Markdown
    #[arg(value_name = "ID", conflicts_with_all = ["act", "narrow", "fail_on_fixed_gaps"])]
    id: Option<String>,
    #[command(flatten)]
    filter: GapFilterArgs,
    /// Copy the shipped gaps into your repository
    #[arg(long, group = "act")]
    write: bool,
    /// Drop the gaps that your last build has fixed, so that they fail if they come back
    #[arg(long, group = "act")]
    drop_fixed: bool,
    /// Drop this gap, even if no run shows that it is fixed; the flag may repeat
    #[arg(long, value_name = "ID", group = "act")]
    drop: Vec<String>,
    #[arg(long, value_name = "RUN", group = "act", help = format!("Write a new gap file for a failure in this run. {RUN_HELP}"))]
    draft: Option<PathBuf>,
    /// With --draft, the failed check to describe, such as capture.mcp [default: the first]
    #[arg(long, requires = "draft")]
    check: Option<String>,
    /// Exit 1 if a listed gap no longer occurs
    #[arg(long, conflicts_with = "act")]
    fail_on_fixed_gaps: bool,
    /// Print the list or the bug report as one JSON document
    #[arg(long, conflicts_with = "act")]
    json: bool,
    #[command(flatten)]
    folders: FolderArgs,
}

// The flags that narrow the list. A doc comment here would become help.
#[derive(clap::Args)]
#[group(id = "narrow", multiple = true, conflicts_with = "act")]
struct GapFilterArgs {
    /// List only gaps of this severity; the flag may repeat
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    severity: Vec<GapSeverity>,
    /// List only gaps with this owner; the flag may repeat
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    owner: Vec<GapOwner>,
    /// List only gaps that can occur with this agent; the flag may repeat
    #[arg(long, value_delimiter = ',')]
    agent: Vec<AgentName>,
    /// List only gaps with this word in their id, description, state or disabled threat rules
    #[arg(long, value_name = "WORD")]
    filter: Vec<String>,
}

impl GapFilterArgs {
    /// Fails if an agent is unknown, which would otherwise look like an agent with few gaps.
    fn to_filter(&self) -> Result<GapFilter> {
        for agent in &self.agent {
            agent.require_known().map_err(UserError::new)?;
        }
        let mut filter = GapFilter::from_text(&self.filter.join(" "));
        filter.severities.extend(&self.severity);
        filter.owners.extend(&self.owner);
        filter.agents.extend(&self.agent);
        Ok(filter)
    }
}

/// Reports, copies, drafts or drops gaps as the arguments ask. With none of those, lists the gaps.
pub fn execute(args: &GapsArgs, context: &CommandContext) -> Result<ExitCode> {
    let suite = args.folders.load_suite(context)?;
    let runs_folder = args.folders.runs_dir(context);
    let gap_folder = UserGapFolder::for_suite(&suite, &context.directories);
    let gap_folder_name = paint(PLAIN, context.directories.abbreviate_path(&gap_folder.path));
    for note in &suite.gaps_and_mappings.notes {
        print_note(note);
    }

    if let Some(id) = &args.id {
        let verifier = create_verifier(args, context)?;
        let report = gaps::build_bug_report(id, &suite, &runs_folder, &verifier)?;
        if args.json {
            print_json(&report);
        } else {
            print(report.to_markdown().trim_end());
        }
        return Ok(ExitCode::SUCCESS);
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

    let entries = gaps::list_with_status(&suite, &runs_folder)?;
    if !args.drop_fixed && args.drop.is_empty() {
        return list_gaps(args, entries);
    }

    let ids = gap_ids_to_drop(args, &entries)?;
    gap_folder.drop_gaps(&ids)?;
    for id in &ids {
        print(format!("dropped {}", paint(BOLD, id)));
    }
    print_stderr(format!("commit {gap_folder_name} with your fix"));
    Ok(ExitCode::SUCCESS)
}

fn create_verifier(args: &GapsArgs, context: &CommandContext) -> Result<RunVerifier> {
    RunVerifier::new(
        &context.directories,
        args.folders.suite_path(context),
        JudgeOptions::default(),
    )
}

/// Writes a gap file that excuses a finding of the run that `run_argument` names.
fn draft_gap(
    args: &GapsArgs,
    context: &CommandContext,
    gap_folder: &UserGapFolder,
    runs_folder: &Path,
    run_argument: &Path,
) -> Result<()> {
    let verifier = create_verifier(args, context)?;
    let run_dir = history::resolve_single_run(runs_folder, run_argument)?;
    let gap_file = gaps::draft_gap(gap_folder, &verifier, &run_dir, args.check.as_deref())?;

    print(format!(
        "wrote {}",
        paint(PLAIN, context.directories.abbreviate_path(&gap_file))
    ));
    print_stderr(
        "edit its `id`, `reason` and `severity`, then `verify` the run to see which failures it covers",
    );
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
            UserError::new("no run of your last build shows a fixed gap").with_fix(
                "run the scenario that `beacon-sandbox gaps ID` names for the gap that you fixed",
            ),
        );
    }
    Ok(ids)
}

/// Prints the gaps that pass the filters as JSON or as a table, and returns the command's exit code.
fn list_gaps(args: &GapsArgs, mut entries: Vec<GapListEntry>) -> Result<ExitCode> {
    let filter = args.filter.to_filter()?;
    entries.retain(|gap| filter.matches(gap));
    let has_fixed_gap = entries.iter().any(|gap| gap.state == GapStatus::Fixed);

    if args.json {
        print_json(&serde_json::json!({ "gaps": entries }));
    } else if entries.is_empty() {
        print_stderr("no known gap matches");
    } else {
        print_gap_list(&entries);
        if has_fixed_gap {
            print_stderr(
                "`beacon-sandbox gaps --drop-fixed` makes fixed gaps fail if they come back",
            );
        }
    }
    Ok(exit_code(!has_fixed_gap || !args.fail_on_fixed_gaps))
}
