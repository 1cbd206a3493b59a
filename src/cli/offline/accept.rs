//! The `accept` command, which writes the conventions of saved runs into the checkout as mappings.

use std::path::PathBuf;
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUNS_HELP, exit_code};
use crate::analysis::report::RefusalView;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::cli::args::FolderArgs;
use crate::cli::console::{BAD, BOLD, DIM, paint, print};
use crate::cli::context::CommandContext;
use crate::engine::jobs::accept::AcceptancePlan;
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::store::history;

/// Record an intended change to the log as the expected behaviour
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox run --agent all --via all
  beacon-sandbox accept
  beacon-sandbox accept latest

It writes mappings to the `mappings` folder beside your scenarios, and drops the known gaps that
the runs show to be fixed. Commit both with your change. It accepts nothing that is false, and
exits 1 if a run still fails.")]
pub struct AcceptArgs {
    #[arg(value_name = "RUN", default_value = "latest-batch", help = RUNS_HELP)]
    runs: PathBuf,
    #[command(flatten)]
    folders: FolderArgs,
}

/// Writes the mappings, and prints what was accepted and what was refused.
pub fn execute(args: &AcceptArgs, context: &CommandContext) -> Result<ExitCode> {
    let directories = &context.directories;
    let run_paths = history::resolve_runs(&args.folders.runs_dir(context), &args.runs)?;
    let plan = AcceptancePlan::for_runs(directories, args.folders.suite_path(context), &run_paths)?;
    let changed_paths = plan.write(directories)?;

    let view = plan.view();
    print(paint(BOLD, format!("accepted {}", view.totals())));
    for (subject, summary) in view.changed_conventions() {
        let subject = paint(PLAIN, subject.to_string());
        print(format!("  {subject}  {}", paint(DIM, summary)));
    }
    for id in &plan.fixed_gap_ids {
        let id = paint(BOLD, id);
        print(format!(
            "dropped the fixed gap {id}, by listing it in gaps/{FIXED_GAPS_FILE}"
        ));
    }
    for path in &changed_paths {
        let verb = if path.exists() { "wrote" } else { "deleted" };
        print(paint(
            PLAIN,
            format!("{verb} {}", directories.abbreviate_path(path)),
        ));
    }
    if changed_paths.is_empty() {
        print(paint(
            PLAIN,
            format!(
                "{} is up to date",
                directories.abbreviate_path(&plan.folder)
            ),
        ));
    }

    let refusals = view.refusals();
    for refusal in &refusals {
        print_refusal(refusal);
    }
    Ok(exit_code(refusals.is_empty()))
}

fn print_refusal(refusal: &RefusalView<'_>) {
    let label = paint(BAD, refusal.label());
    print(format!("{label} {}", paint(PLAIN, refusal.description())));
    if let Some(values) = refusal.example_values() {
        print(paint(PLAIN, format!("  {values}")));
    }
    let runs = pluralize(refusal.run_count, "run");
    let run_name = refusal.example_run.name();
    print(paint(
        DIM,
        format!("  in {runs}; see `beacon-sandbox show {run_name}`"),
    ));
}
