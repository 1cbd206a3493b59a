//! The `accept` command, which writes the conventions of saved runs into the checkout as mappings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use super::render::PLAIN;
use super::shared::{RUNS_HELP, exit_code};
use crate::base::error::{Result, UserError};
use crate::base::text::{excerpt, pluralize};
use crate::cli::args::FolderArgs;
use crate::cli::console::{BAD, BOLD, DIM, paint, print};
use crate::cli::context::CommandContext;
use crate::engine::jobs::accept::AcceptancePlan;
use crate::format::scenario::mapping::MappingItem;
use crate::store::verdict::{Finding, FindingSeverity, VerdictOutcome};
use crate::store::{JudgedRun, history};

/// The width at which the summary of one subject's mappings is cut.
const MAX_SUMMARY_WIDTH: usize = 110;

/// Make the conventions of your last batch the expected ones, so that a change to them fails
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox run --agent all; beacon-sandbox accept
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
    let is_usable = |run: &&JudgedRun| run.verdict.outcome != VerdictOutcome::Error;
    let usable_count = plan.runs.iter().filter(is_usable).count();
    if usable_count == 0 {
        return Err(
            UserError::new("none of these runs finished, so there is nothing to accept")
                .with_fix("run the scenarios again"),
        );
    }
    let changed_paths = plan.write(directories)?;

    let conventions = pluralize(plan.new_mappings.len(), "changed convention");
    print(paint(
        BOLD,
        format!(
            "accepted {conventions} from {}",
            pluralize(usable_count, "run")
        ),
    ));
    for (subject, items) in &plan.new_mappings {
        print(format!(
            "  {}  {}",
            paint(PLAIN, subject.to_string()),
            paint(DIM, summarise(items))
        ));
    }
    for id in &plan.fixed_gap_ids {
        print(format!("dropped the fixed gap {}", paint(BOLD, id)));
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
    Ok(exit_code(print_refusals(&plan.runs) == 0))
}

/// Returns what some mappings say, each distinct statement once.
fn summarise(items: &[MappingItem]) -> String {
    let mut statements = Vec::new();
    for statement in items.iter().map(MappingItem::statement) {
        if !statements.contains(&statement) {
            statements.push(statement);
        }
    }
    if statements.is_empty() {
        return "removed".to_owned();
    }
    excerpt(&statements.join("; "), MAX_SUMMARY_WIDTH)
}

/// Prints each kind of failure that remains with the new mappings, and returns how many there are.
fn print_refusals(runs: &[JudgedRun]) -> usize {
    let mut failures_by_kind: BTreeMap<(&str, Vec<&String>), Vec<(&JudgedRun, &Finding)>> =
        BTreeMap::new();
    for run in runs {
        for finding in run.verdict.findings_with_severity(FindingSeverity::Fail) {
            let kind = (finding.check.as_str(), finding.fields.iter().collect());
            failures_by_kind
                .entry(kind)
                .or_default()
                .push((run, finding));
        }
    }

    for failures in failures_by_kind.values() {
        let Some((run, finding)) = failures.first() else {
            continue;
        };
        let label = if finding.convention {
            "still differs from a mapping of your own"
        } else {
            "refused"
        };
        let description = format!("{}: {}", finding.check, finding.summary);
        print(format!(
            "{} {}",
            paint(BAD, label),
            paint(PLAIN, description)
        ));
        if let Some(values) = finding.values.first() {
            let columns = finding.labelled_values(values).into_iter();
            let columns: Vec<String> = columns
                .map(|(name, value)| format!("{name} {value}"))
                .collect();
            print(paint(
                PLAIN,
                format!("  {}: {}", values.subject, columns.join(", ")),
            ));
        }
        let run_count = pluralize(failures.len(), "run");
        print(paint(
            DIM,
            format!("  in {run_count}; see `beacon-sandbox show {}`", run.name()),
        ));
    }
    failures_by_kind.len()
}
