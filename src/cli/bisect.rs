//! `bisect`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{self, ChoiceArgs, FolderArgs, SelectionArgs};
use super::console::{BAD, BOLD, CAUTION, paint, print, print_json, print_stderr};
use super::context::CommandContext;
use super::frontend::ConsoleFrontend;
use super::offline::render::{self, VerdictDetailLevel};
use crate::analysis::judge;
use crate::analysis::report::{RunsReport, markdown};
use crate::base::error::{Result, UserError};
use crate::base::user_file;
use crate::engine::jobs::RunVerifier;
use crate::engine::jobs::bisect::{BisectOutcome, BisectProgress, BisectSearch, FirstBadCommit};
use crate::engine::jobs::launch::BatchLauncher;
use crate::engine::settings::batch_options::BatchOptions;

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

pub async fn execute(args: BisectArgs, setting: &CommandContext) -> Result<ExitCode> {
    let (choices, suite) = (
        args.choices.merge_with_config(setting)?,
        args.folders.load_suite(setting)?,
    );
    choices.require_no_cost("bisect")?;
    if choices.no_build {
        return Err(
            UserError::new("bisect builds each commit that it tries").with_fix("drop --no-build")
        );
    }
    let picked = args.selection.select(&suite, setting)?;
    picked.require_none_broken()?;
    let judge = judge::JudgeOptions {
        no_known_gaps: args.no_known_gaps,
        api_key: None,
    };
    let verifier = RunVerifier::new(
        &setting.directories,
        args.folders.suite_path(setting),
        judge.clone(),
    )?;
    let usual = args::default_runner_options(args.folders.runs_dir(setting), setting);
    let options = BatchOptions {
        max_parallel_jobs: args.jobs.or(usual.max_parallel_jobs),
        judge,
        ..usual
    };
    let launcher = BatchLauncher {
        directories: setting.directories.clone(),
        choices,
        standards: suite.gaps_and_mappings,
        options,
    };
    let mut console = ConsoleFrontend::new()?;
    match BisectSearch::new(launcher, &verifier, picked.entries)?
        .run(&args.good, &args.bad, &mut console)
        .await?
    {
        BisectOutcome::Found(culprit) => conclude(&args, culprit).map(|()| ExitCode::SUCCESS),
        BisectOutcome::Stopped(narrowed) => {
            narrowed
                .iter()
                .try_for_each(|narrowed| report_progress(&args, narrowed))?;
            print_stderr("stopped; the same command goes on from here");
            Ok(console.stopped_exit_code())
        }
    }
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
