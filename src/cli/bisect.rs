//! `bisect`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::args::{self, ChoiceArgs, FolderArgs, SelectionArgs};
use super::console::{BAD, BOLD, CAUTION, paint, print, print_json, tell};
use super::saved::render::{self, Detail};
use super::setting::Setting;
use super::viewer::Console;
use crate::analysis::judge;
use crate::analysis::report::{Report, markdown};
use crate::base::problem::{Problem, Result};
use crate::base::user_file;
use crate::engine::jobs::Verifier;
use crate::engine::jobs::bisect::{Bisection, Culprit, Narrowed, SearchEnd};
use crate::engine::jobs::launch::Launcher;
use crate::engine::runner::Options;

/// Find the first commit at which scenarios fail. Your work tree stays as it is
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox bisect v1.2.0 HEAD\n  beacon-sandbox bisect main HEAD --agent codex --scenario p01"
)]
pub struct Args {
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

pub async fn execute(args: Args, setting: &Setting) -> Result<ExitCode> {
    let (choices, suite) = (args.choices.resolve(setting)?, args.folders.suite(setting)?);
    choices.require_free("bisect")?;
    if choices.no_build {
        return Err(Problem::new("bisect builds each commit that it tries").fix("drop --no-build"));
    }
    let picked = args.selection.pick(&suite, setting)?;
    picked.require_whole()?;
    let judge = judge::Options {
        no_known_gaps: args.no_known_gaps,
        key: None,
    };
    let verifier = Verifier::new(
        &setting.places,
        args.folders.named_suite(setting),
        judge.clone(),
    )?;
    let usual = args::options(args.folders.runs(setting), setting);
    let options = Options {
        jobs: args.jobs.or(usual.jobs),
        judge,
        ..usual
    };
    let launcher = Launcher {
        places: setting.places.clone(),
        choices,
        standards: suite.standards,
        options,
    };
    let mut console = Console::new()?;
    match Bisection::new(launcher, &verifier, picked.entries)?
        .run(&args.good, &args.bad, &mut console)
        .await?
    {
        SearchEnd::Found(culprit) => conclude(&args, culprit).map(|()| ExitCode::SUCCESS),
        SearchEnd::Stopped(narrowed) => {
            narrowed
                .iter()
                .try_for_each(|narrowed| report_progress(&args, narrowed))?;
            tell("stopped; the same command goes on from here");
            Ok(console.exit_code())
        }
    }
}

fn report_progress(args: &Args, narrowed: &Narrowed) -> Result<()> {
    if args.json {
        let mut summary = serde_json::json!(narrowed);
        summary["ok"] = false.into();
        summary["stopped"] = true.into();
        print_json(&serde_json::json!({ "summary": summary }));
    } else {
        print(paint(CAUTION, narrowed.headline()));
    }
    write_markdown(args, &markdown::of_stopped_bisection(&narrowed.headline()))
}

fn write_markdown(args: &Args, text: &str) -> Result<()> {
    args.markdown
        .iter()
        .try_for_each(|path| user_file::replace(path, text.as_bytes()))
}

fn conclude(args: &Args, mut culprit: Culprit) -> Result<()> {
    let report = Report::new(std::mem::take(&mut culprit.runs), Vec::new(), false);
    let (headline, doubt) = (culprit.headline(), culprit.doubt());
    if args.json {
        let mut document = serde_json::json!(report.json());
        document["summary"] = serde_json::json!(culprit);
        document["summary"]["ok"] = true.into();
        print_json(&document);
    } else {
        report
            .runs
            .iter()
            .for_each(|run| render::run(run, Detail::Brief));
        print(format!(
            "\n{} {}",
            paint(BAD, "The first bad commit is"),
            paint(BOLD, &headline)
        ));
        doubt.iter().for_each(|doubt| print(paint(CAUTION, doubt)));
    }
    write_markdown(
        args,
        &markdown::of_bisection(&headline, doubt.as_deref(), &report),
    )
}
