//! The `verify` command, which judges saved runs again. The judge is the code that checks Beacon's
//! log against what the agent did, using only a run's saved files.
//!
//! With `--mutate` it judges *mutants* instead: copies of a run that are damaged on purpose. The
//! judge should fail, or "catch", each one, and a mutant that it misses has "survived".

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use super::render::{self, PLAIN, TerminalTableRow, VerdictDetailLevel, success_style};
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
use crate::store::{JudgedRun, history};

/// Check saved runs again, against the current scenarios and gaps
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
    /// Check against the scenarios in this folder
    #[arg(long, value_name = "DIR")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    folder: RunsFolderArgs,
    /// Test the checks, by damaging a copy of the run first: `all`, `sweep`, `sweep:N`, or one mode such as corrupt-line, drop-commands,
    /// drop-action:ACTION, plant-secret, leave-service, drop-retained-log or cut-command
    #[arg(long, value_name = "MODE", conflicts_with_all = ["junit", "markdown"])]
    mutate: Option<String>,
    #[command(flatten)]
    pub(super) report: ReportArgs,
}

/// The results of mutating each of several runs.
struct MutatedRunResults<T> {
    /// A result for each run that could be mutated.
    results: Vec<T>,
    /// Each of the other runs, with the outcome ERROR.
    error_runs: Vec<JudgedRun>,
}

/// The document that `--mutate` prints with `--json`: the usual report, and the mutants.
#[derive(Serialize)]
struct MutationReportJson<'a, R> {
    #[serde(flatten)]
    report: R,
    mutations: Vec<&'a MutationResult>,
}

/// Judges the named runs, or mutants of them, and prints the result.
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
    // One mistyped name needs no report, unless a program expects to read JSON.
    if let [RunArgument::Unknown { error, .. }] = runs.as_slice()
        && args.runs.len() == 1
        && !args.report.json
    {
        return Err(error.clone());
    }
    match &args.mutate {
        Some(mode) => mutate_runs(&runs, mode, &environment, &args.report),
        None => engine::block_on(verify_runs(runs, environment, &args.report)),
    }
}

/// Judges the runs again and prints the report. A signal ends the command at once, since it starts
/// nothing that would have to be stopped first.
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

/// Judges mutants of the runs. `mode` is the value of `--mutate`.
fn mutate_runs(
    runs: &[RunArgument],
    mode: &str,
    environment: &RunEnvironment,
    report_args: &ReportArgs,
) -> Result<ExitCode> {
    let verifier = RunVerifier::new(
        &environment.directories,
        environment.suite_path.as_deref(),
        report_args.judge_options(),
    )?;
    for note in verifier.notes() {
        print_note(note);
    }

    let sample_size = mode
        .strip_prefix("sweep:")
        .and_then(|size| size.parse().ok());
    let is_success = if mode == "all" {
        run_all_mutations(runs, &verifier, report_args)
    } else if mode == "sweep" || sample_size.is_some() {
        run_sweeps(runs, &verifier, sample_size, report_args)
    } else {
        run_one_mutation(runs, &verifier, &mode.parse()?, report_args)
    };
    Ok(exit_code(is_success))
}

/// Calls `mutate` with the path of each run. An error is printed, and does not stop the other runs.
fn mutate_each_run<T>(
    runs: &[RunArgument],
    mutate: impl Fn(&Path) -> Result<T>,
) -> MutatedRunResults<T> {
    let mut results = Vec::new();
    let mut error_runs = Vec::new();
    for run in runs {
        let (path, result) = match run {
            RunArgument::Found(path) => (path, mutate(path)),
            RunArgument::Unknown { name, error } => (name, Err(error.clone())),
        };
        match result {
            Ok(result) => results.push(result),
            Err(error) => {
                print_error(&error);
                let name = history::run_name(path);
                error_runs.push(JudgedRun::from_error(path, &name, &error));
            }
        }
    }
    MutatedRunResults {
        results,
        error_runs,
    }
}

/// Applies one mutation to each run, and prints the verdicts. The mutants are reported like
/// ordinary runs, so this returns false if the judge caught one.
fn run_one_mutation(
    runs: &[RunArgument],
    verifier: &RunVerifier,
    mutation: &MutationMode,
    report_args: &ReportArgs,
) -> bool {
    let mutated = mutate_each_run(runs, |path| verifier.mutate(path, mutation));
    let mutants = mutated.results;
    let mut judged_runs: Vec<JudgedRun> =
        mutants.iter().map(|mutant| mutant.judged.clone()).collect();
    judged_runs.extend(mutated.error_runs);
    let report = RunsReport::new(judged_runs, Vec::new(), report_args.strict);

    if report_args.json {
        print_json(&MutationReportJson {
            report: report.to_json(),
            mutations: mutants.iter().collect(),
        });
    } else {
        for mutant in &mutants {
            print_mutant_verdict(mutant);
        }
    }
    report.summary.ok
}

fn print_mutant_verdict(mutant: &MutationResult) {
    render::print_run(&mutant.judged, VerdictDetailLevel::Findings);
    let conclusion = if mutant.caught {
        let checks = paint(PLAIN, mutant.caught_by.join(", "));
        format!("{} by {checks}", paint(GOOD, "The damage was caught"))
    } else {
        paint(BAD, "The damage was NOT caught")
    };
    print(format!(
        "\n{} {}, in a copy of the run.\n{conclusion}.",
        paint(BOLD, &mutant.mode),
        mutant.damage
    ));
}

/// Applies every mutation that fits to each run, and prints a table for each run. Returns whether
/// every run could be mutated, there was at least one mutant, and all mutants were caught.
fn run_all_mutations(
    runs: &[RunArgument],
    verifier: &RunVerifier,
    report_args: &ReportArgs,
) -> bool {
    let mutated = mutate_each_run(runs, |path| verifier.mutate_all(path));
    let mutants: Vec<&MutationResult> = mutated.results.iter().flatten().collect();
    let caught_count = mutants.iter().filter(|mutant| mutant.caught).count();
    let are_all_caught = caught_count == mutants.len();
    let is_success = are_all_caught && mutated.error_runs.is_empty() && !mutants.is_empty();

    if report_args.json {
        // Mutants are meant to fail, so `runs` lists only the runs that could not be mutated.
        let mut report = RunsReport::new(mutated.error_runs, Vec::new(), false);
        report.summary.ok = is_success;
        print_json(&MutationReportJson {
            report: report.to_json(),
            mutations: mutants,
        });
        return is_success;
    }

    for run_mutants in &mutated.results {
        if let Some(first_mutant) = run_mutants.first() {
            print(paint(BOLD, render::display_path(&first_mutant.judged.dir)));
        }
        let rows: Vec<_> = run_mutants.iter().map(mutant_row).collect();
        render::print_table("  ", &rows);
        print("");
    }
    if !mutants.is_empty() {
        let all_mutations = pluralize(mutants.len(), "mutation");
        let totals = format!("{caught_count} of {all_mutations} caught");
        print(paint(success_style(are_all_caught), totals));
    }
    is_success
}

/// Returns a table row for a mutant. Its cells are `caught` or `SURVIVED`, the `--mutate` mode, a
/// description of the damage, and the first check that caught it.
fn mutant_row(mutant: &MutationResult) -> TerminalTableRow {
    let status = if mutant.caught { "caught" } else { "SURVIVED" };
    let caught_by = match mutant.caught_by.first() {
        Some(check) if mutant.caught => format!("by {check}"),
        _ => String::new(),
    };
    vec![
        (success_style(mutant.caught), status.to_owned()),
        (PLAIN, mutant.mode.clone()),
        (DIM, mutant.damage.clone()),
        (PLAIN, caught_by),
    ]
}

/// Damages every field, event and file of each run in turn, or a sample of them, and prints the
/// survivors. Returns whether every run could be mutated and reached the required catch rate.
fn run_sweeps(
    runs: &[RunArgument],
    verifier: &RunVerifier,
    sample_size: Option<usize>,
    report_args: &ReportArgs,
) -> bool {
    let mutated = mutate_each_run(runs, |path| verifier.sweep(path, sample_size));
    let sweeps = mutated.results;
    let is_success = mutated.error_runs.is_empty() && sweeps.iter().all(has_required_catch_rate);

    if report_args.json {
        print_json(&json!({ "sweeps": sweeps, "summary": { "ok": is_success } }));
    } else {
        for sweep in &sweeps {
            print_sweep(sweep);
        }
    }
    is_success
}

fn has_required_catch_rate(sweep: &MutationSweepReport) -> bool {
    sweep.catch_rate() >= MutationSweepReport::REQUIRED_CATCH_RATE
}

/// Prints the catch rate of one run's sweep, and a table of the mutants that survived.
fn print_sweep(sweep: &MutationSweepReport) {
    let totals = format!(
        "{} of {} caught ({:.2}%)",
        sweep.caught,
        pluralize(sweep.mutants, "mutant"),
        100.0 * sweep.catch_rate()
    );
    let totals = paint(success_style(has_required_catch_rate(sweep)), totals);
    print(format!("{}  {totals}", paint(BOLD, &sweep.run)));

    let mut rows = Vec::new();
    for group in &sweep.survivors {
        let mut location = String::new();
        if !group.lines.is_empty() {
            let line_numbers: Vec<String> = group.lines.iter().map(ToString::to_string).collect();
            location = format!("line {}", line_numbers.join(", "));
        }
        rows.push(vec![
            (BAD, "SURVIVED".to_owned()),
            (PLAIN, group.operation.to_string()),
            (PLAIN, group.subject.clone()),
            (DIM, location),
        ]);
    }
    render::print_table("  ", &rows);
}
