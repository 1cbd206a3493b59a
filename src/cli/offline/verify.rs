//! `verify`, with and without `--mutate`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::render::{self, PLAIN};
use super::report_args::ReportArgs;
use super::shared::{RUNS_HELP, RunsFolderArgs, exit_code};
use crate::analysis::mutate::{MutationMode, MutationResult, MutationSweepReport};
use crate::analysis::report::RunsReport;
use crate::base::error::{Result, UserError};
use crate::base::text::pluralize;
use crate::cli::console::{
    BAD, BOLD, DIM, GOOD, paint, print, print_error, print_json, print_note,
};
use crate::cli::context::CommandContext;
use crate::engine::events::{EngineEvent, RequestOutcome};
use crate::engine::jobs::request::RunArgument;
use crate::engine::jobs::{RunVerifier, resolve_run_arguments};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;
use crate::engine::{self, EngineRequest};
use crate::store::JudgedRun;
use crate::store::history;

/// Judge saved runs again, for free
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beacon-sandbox verify latest
  beacon-sandbox verify runs/ --strict --junit results.xml
  beacon-sandbox verify latest --mutate all

With one --mutate mode, the exit code is that of the damaged copy: 1 if the damage was caught.
With --mutate all, it is 0 only if all the damage was caught.
With --mutate sweep, which damages every field, event and file in turn, it is 0 if 98% was.")]
pub struct VerifyArgs {
    #[arg(value_name = "RUN", help = RUNS_HELP)]
    runs: Vec<PathBuf>,
    /// Judge by the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolderArgs,
    /// Damage a copy of the run first: `all`, `sweep`, `sweep:N`, or one mode such as corrupt-line, drop-commands,
    /// drop-action:ACTION, plant-secret, leave-service, drop-retained-log or cut-command
    #[arg(long, value_name = "MODE", conflicts_with_all = ["junit", "markdown"])]
    mutate: Option<String>,
    #[command(flatten)]
    pub(super) report: ReportArgs,
}

pub fn execute(args: &VerifyArgs, context: &CommandContext) -> Result<ExitCode> {
    if args.runs.is_empty() {
        return Err(
            UserError::new("no run was named").with_fix("try `beacon-sandbox verify latest`")
        );
    }
    let environment = RunEnvironment {
        choices: RunChoices::default(),
        directories: context.directories.clone(),
        suite_path: args.suite.clone().or(context.suite_path.clone()),
        runs_dir: args.folder.path(context),
    };
    let runs = resolve_run_arguments(&environment.runs_dir, &args.runs);
    if let [RunArgument::Unknown { error, .. }] = runs.as_slice()
        && args.runs.len() == 1
        && !args.report.json
    {
        return Err(error.clone());
    }
    match &args.mutate {
        Some(mode) => mutate_runs(&runs, mode, &environment, args),
        None => engine::block_on(verify_runs(runs, environment, &args.report)),
    }
}

/// A signal ends this command at once, since it has no guests to remove.
async fn verify_runs(
    runs: Vec<RunArgument>,
    environment: RunEnvironment,
    report_args: &ReportArgs,
) -> Result<ExitCode> {
    let mut options = BatchOptions::new(environment.runs_dir.clone());
    options.judge = report_args.judge_options();
    let mut running = engine::start(EngineRequest::Verify(runs), environment, options);
    let outcome = loop {
        match running.next_event().await {
            EngineEvent::Note(text) => print_note(&text),
            EngineEvent::Finished(result) => break result?,
            _ => {}
        }
    };
    let RequestOutcome::Verified(judged_runs) = outcome else {
        return Ok(ExitCode::FAILURE);
    };
    report_args.print_and_write(&report_args.build_report(judged_runs, Vec::new()))
}

fn mutate_runs(
    named: &[RunArgument],
    mode: &str,
    environment: &RunEnvironment,
    args: &VerifyArgs,
) -> Result<ExitCode> {
    let verifier = RunVerifier::new(
        &environment.directories,
        environment.suite_path.as_deref(),
        args.report.judge_options(),
    )?;
    for note in verifier.notes() {
        print_note(note);
    }
    let sample_size = mode
        .strip_prefix("sweep:")
        .and_then(|size| size.parse().ok());
    if mode == "all" {
        Ok(mutate_all(named, &verifier, &args.report))
    } else if mode == "sweep" || sample_size.is_some() {
        Ok(sweep(named, &verifier, sample_size, &args.report))
    } else {
        Ok(mutate(named, &verifier, &mode.parse()?, &args.report))
    }
}

fn failed(path: &Path, problem: &UserError) -> JudgedRun {
    JudgedRun::from_error(path, &history::run_name(path), problem)
}

/// What `attempt` gives for each run, and an ERROR for each run where it gives nothing.
fn each_run<T>(
    named: &[RunArgument],
    attempt: impl Fn(&Path) -> Result<T>,
) -> (Vec<T>, Vec<JudgedRun>) {
    let (mut done, mut refused) = (Vec::new(), Vec::new());
    for run in named {
        let (path, result) = match run {
            RunArgument::Found(path) => (path, attempt(path)),
            RunArgument::Unknown { name, error } => (name, Err(error.clone())),
        };
        match result {
            Ok(result) => done.push(result),
            Err(problem) => {
                print_error(&problem);
                refused.push(failed(path, &problem));
            }
        }
    }
    (done, refused)
}

fn print_document(report: &RunsReport, mutants: &[&MutationResult]) {
    #[derive(Serialize)]
    struct MutationReportJson<'a, R> {
        #[serde(flatten)]
        report: R,
        mutations: &'a [&'a MutationResult],
    }
    print_json(&MutationReportJson {
        report: report.to_json(),
        mutations: mutants,
    });
}

fn mutate(
    named: &[RunArgument],
    verifier: &RunVerifier,
    mutation: &MutationMode,
    args: &ReportArgs,
) -> ExitCode {
    let (mutants, refused) = each_run(named, |path| verifier.mutate(path, mutation));
    let report = RunsReport::new(
        mutants
            .iter()
            .map(|mutant| mutant.judged.clone())
            .chain(refused)
            .collect(),
        Vec::new(),
        args.strict,
    );
    if args.json {
        print_document(&report, &mutants.iter().collect::<Vec<_>>());
    }
    for mutant in mutants.iter().filter(|_| !args.json) {
        render::print_run(&mutant.judged, render::VerdictDetailLevel::Findings);
        let fate = if mutant.caught {
            format!(
                "{} by {}",
                paint(GOOD, "The damage was caught"),
                paint(PLAIN, mutant.caught_by.join(", "))
            )
        } else {
            paint(BAD, "The damage was NOT caught")
        };
        print(format!(
            "\n{} {}, in a copy of the run.\n{fate}.",
            paint(BOLD, &mutant.mode),
            mutant.damage
        ));
    }
    exit_code(report.summary.ok)
}

fn mutate_all(named: &[RunArgument], verifier: &RunVerifier, args: &ReportArgs) -> ExitCode {
    let (runs, refused) = each_run(named, |path| verifier.mutate_all(path));
    let mutants: Vec<&MutationResult> = runs.iter().flatten().collect();
    let survivors = mutants.iter().filter(|mutant| !mutant.caught).count();
    let success = survivors == 0 && refused.is_empty() && !mutants.is_empty();
    if args.json {
        let mut report = RunsReport::new(refused, Vec::new(), false);
        report.summary.ok = success;
        print_document(&report, &mutants);
        return exit_code(success);
    }
    for run in &runs {
        run.first()
            .iter()
            .for_each(|first| print(paint(BOLD, render::display_path(&first.judged.dir))));
        let row = |mutant: &MutationResult| {
            let fate = if mutant.caught {
                (GOOD, "caught")
            } else {
                (BAD, "SURVIVED")
            };
            let by = mutant
                .caught_by
                .first()
                .filter(|_| mutant.caught)
                .map(|check| format!("by {check}"));
            vec![
                (fate.0, fate.1.to_owned()),
                (PLAIN, mutant.mode.clone()),
                (DIM, mutant.damage.clone()),
                (PLAIN, by.unwrap_or_default()),
            ]
        };
        render::print_table("  ", &run.iter().map(row).collect::<Vec<_>>());
        print("");
    }
    if !mutants.is_empty() {
        let total = format!(
            "{} of {} caught",
            mutants.len() - survivors,
            pluralize(mutants.len(), "mutation")
        );
        print(paint(if survivors == 0 { GOOD } else { BAD }, total));
    }
    exit_code(success)
}

fn sweep(
    named: &[RunArgument],
    verifier: &RunVerifier,
    sample: Option<usize>,
    args: &ReportArgs,
) -> ExitCode {
    let (sweeps, refused) = each_run(named, |path| verifier.sweep(path, sample));
    let success = refused.is_empty()
        && sweeps
            .iter()
            .all(|sweep| sweep.catch_rate() >= MutationSweepReport::REQUIRED_CATCH_RATE);
    if args.json {
        print_json(&serde_json::json!({ "sweeps": sweeps, "summary": { "ok": success } }));
        return exit_code(success);
    }
    for sweep in &sweeps {
        let total = format!(
            "{} of {} caught ({:.2}%)",
            sweep.caught,
            pluralize(sweep.mutants, "mutant"),
            100.0 * sweep.catch_rate()
        );
        print(format!(
            "{}  {}",
            paint(BOLD, &sweep.run),
            paint(
                if sweep.catch_rate() >= MutationSweepReport::REQUIRED_CATCH_RATE {
                    GOOD
                } else {
                    BAD
                },
                total
            )
        ));
        let rows = sweep.survivors.iter().map(|alike| {
            let lines: Vec<String> = alike.lines.iter().map(|line| format!("{line}")).collect();
            let lines = if lines.is_empty() {
                String::new()
            } else {
                format!("line {}", lines.join(", "))
            };
            vec![
                (BAD, "SURVIVED".to_owned()),
                (PLAIN, alike.operation.to_string()),
                (PLAIN, alike.subject.clone()),
                (DIM, lines),
            ]
        });
        render::print_table("  ", &rows.collect::<Vec<_>>());
    }
    exit_code(success)
}
