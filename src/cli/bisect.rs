//! The `bisect` command, which finds the first commit of Beacon at which scenarios fail.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::args::{ChoiceArgs, FolderArgs, SelectionArgs, configured_batch_options};
use super::console::{BAD, BOLD, CAUTION, paint, print, print_json, print_stderr};
use super::context::CommandContext;
use super::offline::render::{self, VerdictDetailLevel};
use super::request::ConsoleRequest;
use crate::analysis::report::{RunsReport, markdown};
use crate::base::error::Result;
use crate::base::user_file;
use crate::engine::EngineRequest;
use crate::engine::events::{BisectOutcome, BisectProgress, FirstBadCommit, RequestOutcome};
use crate::engine::jobs::request::BisectRequest;

/// Find the first commit of Beacon at which scenarios fail
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox bisect v1.2.0 HEAD\n  beacon-sandbox bisect main HEAD --agent codex --scenario p01\n\nEach commit is built in a separate copy, so your work tree stays as it is."
)]
pub struct BisectArgs {
    /// A commit at which they pass
    good: String,
    /// A later one at which they fail
    bad: String,
    #[command(flatten)]
    selection: SelectionArgs,
    /// How many runs go at once
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Let known gaps fail like any other fault
    #[arg(long)]
    no_known_gaps: bool,
    /// Print one JSON document instead of the report
    #[arg(long)]
    json: bool,
    /// Also write a summary for an issue or a pull request
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    choices: ChoiceArgs,
}

/// Runs the bisection and prints its result. It exits 0 only if the first bad commit was found.
pub async fn execute(args: BisectArgs, context: &CommandContext) -> Result<ExitCode> {
    let bisect = BisectRequest {
        good: args.good.clone(),
        bad: args.bad.clone(),
        scenarios: args.selection.to_selection(),
    };
    let choices = args.choices.merge_with_config(context)?;
    let environment = args.folders.to_environment(choices, context);
    let mut options = configured_batch_options(&environment, args.jobs, context);
    options.judge.no_known_gaps = args.no_known_gaps;

    let request = ConsoleRequest::new(EngineRequest::Bisect(bisect), environment, options);
    let (outcome, exit) = request.run().await?;
    match outcome {
        RequestOutcome::Bisected(BisectOutcome::Found(first_bad)) => {
            report_first_bad_commit(&args, first_bad)?;
            return Ok(exit.with_success(true));
        }
        RequestOutcome::Bisected(BisectOutcome::Stopped(Some(progress))) => {
            report_stopped_bisection(&args, &progress)?;
        }
        _ => {}
    }
    print_stderr("stopped; run the same command to continue");
    Ok(exit.without_result())
}

/// Prints the commit that was found and its failing runs, and writes the `--markdown` file.
fn report_first_bad_commit(args: &BisectArgs, mut first_bad: FirstBadCommit) -> Result<()> {
    // The report has no skipped scenarios, and is not `--strict`.
    let report = RunsReport::new(std::mem::take(&mut first_bad.runs), Vec::new(), false);
    let headline = first_bad.headline();
    let untested_note = first_bad.untested_commits_note();

    if args.json {
        let mut document = json!(report.to_json());
        document["summary"] = json!(first_bad);
        // The runs fail, but `ok` says that the bisection found its commit.
        document["summary"]["ok"] = true.into();
        print_json(&document);
    } else {
        for run in &report.runs {
            render::print_run(run, VerdictDetailLevel::Brief);
        }
        let label = paint(BAD, "The first bad commit is");
        print(format!("\n{label} {}", paint(BOLD, &headline)));
        if let Some(note) = &untested_note {
            print(paint(CAUTION, note));
        }
    }

    let text = markdown::render_bisection(&headline, untested_note.as_deref(), &report);
    write_markdown_if_asked(args, &text)
}

/// Prints how far a stopped bisection had come, and writes the `--markdown` file.
fn report_stopped_bisection(args: &BisectArgs, progress: &BisectProgress) -> Result<()> {
    let headline = progress.headline();
    if args.json {
        let mut summary = json!(progress);
        summary["ok"] = false.into();
        summary["stopped"] = true.into();
        print_json(&json!({ "summary": summary }));
    } else {
        print(paint(CAUTION, &headline));
    }
    write_markdown_if_asked(args, &markdown::render_stopped_bisection(&headline))
}

fn write_markdown_if_asked(args: &BisectArgs, text: &str) -> Result<()> {
    if let Some(path) = &args.markdown {
        user_file::replace(path, text.as_bytes())?;
    }
    Ok(())
}
