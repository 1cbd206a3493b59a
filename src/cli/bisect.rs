//! `bisect`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{ChoiceArgs, FolderArgs, SelectionArgs, configured_batch_options};
use super::console::{BAD, BOLD, CAUTION, paint, print, print_json, print_stderr};
use super::context::CommandContext;
use super::offline::render::{self, VerdictDetailLevel};
use super::request::ConsoleRequest;
use crate::analysis::report::{RunsReport, markdown};
use crate::base::error::Result;
use crate::base::user_file;
use crate::engine::EngineRequest;
use crate::engine::events::{BisectOutcome, RequestOutcome};
use crate::engine::events::{BisectProgress, FirstBadCommit};
use crate::engine::jobs::request::BisectRequest;

/// Find the first commit at which scenarios fail. Your work tree stays as it is
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox bisect v1.2.0 HEAD\n  beacon-sandbox bisect main HEAD --agent codex --scenario p01"
)]
pub struct BisectArgs {
    /// A commit at which they pass
    good: String,
    /// A later one at which they fail
    bad: String,
    #[command(flatten)]
    selection: SelectionArgs,
    /// How many run at once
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

pub async fn execute(args: BisectArgs, context: &CommandContext) -> Result<ExitCode> {
    let bisect = BisectRequest {
        good: args.good.clone(),
        bad: args.bad.clone(),
        scenarios: args.selection.to_selection(),
    };
    let environment = args
        .folders
        .to_environment(args.choices.merge_with_config(context)?, context);
    let mut options = configured_batch_options(&environment, args.jobs, context);
    options.judge.no_known_gaps = args.no_known_gaps;

    let request = ConsoleRequest::new(EngineRequest::Bisect(bisect), environment, options);
    let (outcome, exit) = request.run().await?;
    match outcome {
        RequestOutcome::Bisected(BisectOutcome::Found(first_bad)) => {
            conclude(&args, first_bad)?;
            return Ok(ExitCode::SUCCESS);
        }
        RequestOutcome::Bisected(BisectOutcome::Stopped(Some(progress))) => {
            report_progress(&args, &progress)?
        }
        _ => {}
    }
    print_stderr("stopped; the same command goes on from here");
    Ok(exit.without_result())
}

fn report_progress(args: &BisectArgs, narrowed: &BisectProgress) -> Result<()> {
    if args.json {
        let mut summary = serde_json::json!(narrowed);
        summary["ok"] = false.into();
        summary["stopped"] = true.into();
        print_json(&serde_json::json!({ "summary": summary }));
    } else {
        print(paint(CAUTION, narrowed.headline()));
    }
    write_markdown(
        args,
        &markdown::render_stopped_bisection(&narrowed.headline()),
    )
}

fn write_markdown(args: &BisectArgs, text: &str) -> Result<()> {
    args.markdown
        .iter()
        .try_for_each(|path| user_file::replace(path, text.as_bytes()))
}

fn conclude(args: &BisectArgs, mut culprit: FirstBadCommit) -> Result<()> {
    let report = RunsReport::new(std::mem::take(&mut culprit.runs), Vec::new(), false);
    let (headline, doubt) = (culprit.headline(), culprit.untested_commits_note());
    if args.json {
        let mut document = serde_json::json!(report.to_json());
        document["summary"] = serde_json::json!(culprit);
        document["summary"]["ok"] = true.into();
        print_json(&document);
    } else {
        report
            .runs
            .iter()
            .for_each(|run| render::print_run(run, VerdictDetailLevel::Brief));
        print(format!(
            "\n{} {}",
            paint(BAD, "The first bad commit is"),
            paint(BOLD, &headline)
        ));
        doubt.iter().for_each(|doubt| print(paint(CAUTION, doubt)));
    }
    write_markdown(
        args,
        &markdown::render_bisection(&headline, doubt.as_deref(), &report),
    )
}
