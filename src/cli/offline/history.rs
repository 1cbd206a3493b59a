//! The `runs` command, which lists saved runs, and the `show` command, which prints their saved
//! verdicts without judging them again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::Style;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::render::{self, PLAIN, TerminalTableRow, VerdictDetailLevel, outcome_style};
use super::shared::{RUNS_HELP, RunsFolderArgs, exit_code};
use crate::agent::AgentName;
use crate::analysis::report::RunsReport;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::cli::console::{BAD, CAUTION, DIM, paint, print, print_error, print_json, print_stderr};
use crate::cli::context::CommandContext;
use crate::store::JudgedRun;
use crate::store::history::{self, RunHistoryEntry, SavedRunStatus, TestedConfiguration};
use crate::store::verdict::VerdictOutcome;

/// List saved runs, newest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox runs --limit 20\n  beacon-sandbox runs --scenario s02 --outcome fail"
)]
pub struct RunsArgs {
    /// Only scenarios whose id starts with this
    #[arg(long, value_name = "ID")]
    scenario: Option<String>,
    /// Only runs of this agent
    #[arg(long)]
    agent: Option<AgentName>,
    /// Only runs with this outcome
    #[arg(long, ignore_case = true)]
    outcome: Option<VerdictOutcome>,
    /// At most this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    folder: RunsFolderArgs,
}

/// Print the whole result of a saved run or batch
#[derive(clap::Args)]
#[command(after_help = "Example:\n  beacon-sandbox show latest --all")]
pub struct ShowArgs {
    #[arg(help = RUNS_HELP)]
    run: PathBuf,
    /// Also list the checks that passed
    #[arg(long)]
    all: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    folder: RunsFolderArgs,
}

impl RunsArgs {
    /// Whether `run` passes the `--scenario`, `--outcome` and `--agent` filters.
    fn matches(&self, run: &RunHistoryEntry) -> bool {
        let scenario_prefix = self.scenario.as_deref().unwrap_or_default();
        let outcome_matches = self.outcome.is_none() || run.outcome() == self.outcome;
        let agent_matches = self.agent.is_none() || run.tested.agent.real_agent() == self.agent;
        run.scenario.starts_with(scenario_prefix) && outcome_matches && agent_matches
    }
}

/// One saved run in the output of `runs --json`.
#[derive(Serialize)]
struct RunListJsonRow<'a> {
    name: &'a str,
    dir: String,
    scenario: &'a str,
    started_at: Timestamp,
    duration_ms: Option<u64>,
    /// One of `judged`, `running`, `unjudged` and `damaged`.
    state: &'static str,
    /// The verdict's outcome, or `None` if the run is not judged.
    outcome: Option<VerdictOutcome>,
    /// The number of known gaps (confirmed faults that do not fail a run) that occurred.
    known_gaps: usize,
    batch: &'a Option<String>,
    /// The name of the run that this one replays, or `None` if it is not a replay.
    replay_of: &'a Option<String>,
    #[serde(flatten)]
    tested: &'a TestedConfiguration,
}

impl<'a> RunListJsonRow<'a> {
    fn new(run: &'a RunHistoryEntry) -> Self {
        Self {
            name: &run.name,
            dir: run.dir.display().to_string(),
            scenario: &run.scenario,
            started_at: run.started,
            duration_ms: run.duration_ms,
            state: status_name(run),
            outcome: run.outcome(),
            known_gaps: run.known_gap_count,
            batch: &run.batch,
            replay_of: &run.replay_of,
            tested: &run.tested,
        }
    }
}

fn status_name(run: &RunHistoryEntry) -> &'static str {
    match run.status {
        SavedRunStatus::Judged(_) => "judged",
        SavedRunStatus::InProgress => "running",
        SavedRunStatus::Unjudged => "unjudged",
        SavedRunStatus::Damaged(_) => "damaged",
    }
}

/// Runs the `runs` command, which prints the saved runs that pass the filters, newest first.
pub fn list_runs(args: &RunsArgs, context: &CommandContext) -> Result<ExitCode> {
    let runs_folder = args.folder.path(context);
    let mut runs = history::list_runs(&runs_folder)?;
    runs.retain(|run| args.matches(run));
    if let Some(limit) = args.limit {
        runs.truncate(limit);
    }

    if args.json {
        let rows: Vec<_> = runs.iter().map(RunListJsonRow::new).collect();
        print_json(&BTreeMap::from([("runs", rows)]));
    } else if runs.is_empty() {
        print_stderr(format!(
            "no such runs in {}; make some with `beacon-sandbox run`",
            paint(PLAIN, context.directories.abbreviate_path(&runs_folder))
        ));
    } else {
        print_runs_table(&runs);
    }
    Ok(ExitCode::SUCCESS)
}

fn print_runs_table(runs: &[RunHistoryEntry]) {
    let titles = ["STARTED", "OUTCOME", "RUN", "BATCH", "TESTED"];
    let header: TerminalTableRow = titles.map(|title| (DIM, title.to_owned())).to_vec();

    let time_zone = TimeZone::system();
    let mut rows = vec![header];
    for run in runs {
        let started = time_zone
            .to_datetime(run.started)
            .strftime("%Y-%m-%d %H:%M");
        let replay_prefix = if run.replay_of.is_some() {
            "replay · "
        } else {
            ""
        };
        rows.push(vec![
            (DIM, started.to_string()),
            outcome_cell(run),
            (PLAIN, run.name.clone()),
            (DIM, run.batch.clone().unwrap_or_default()),
            (DIM, format!("{replay_prefix}{}", run.tested)),
        ]);
    }
    render::print_table("", &rows);
}

/// Returns the style and the text of a run's outcome, or of its status if it has no outcome.
fn outcome_cell(run: &RunHistoryEntry) -> (Style, String) {
    match run.status {
        SavedRunStatus::Judged(outcome) => {
            let text = match run.known_gap_count {
                0 => outcome.to_string(),
                count => format!("{outcome} ({})", pluralize(count, "gap")),
            };
            (outcome_style(outcome), text)
        }
        SavedRunStatus::Damaged(_) => (BAD, status_name(run).to_owned()),
        SavedRunStatus::InProgress | SavedRunStatus::Unjudged => {
            (CAUTION, status_name(run).to_owned())
        }
    }
}

/// Runs the `show` command. The exit code says whether every verdict could be read, whatever the
/// outcomes are.
pub fn show_runs(args: &ShowArgs, context: &CommandContext) -> Result<ExitCode> {
    let run_dirs = history::resolve_runs(&args.folder.path(context), &args.run)?;
    let mut runs = Vec::new();
    for dir in &run_dirs {
        match JudgedRun::load(dir) {
            Ok(run) => runs.push(run),
            Err(error) => print_error(&error),
        }
    }
    let all_loaded = runs.len() == run_dirs.len();

    if args.json {
        // The report has no skipped scenarios, and is not `--strict`.
        let mut report = RunsReport::new(runs, Vec::new(), false);
        report.summary.ok &= all_loaded;
        print_json(&report.to_json());
        return Ok(exit_code(all_loaded));
    }

    let detail = if args.all {
        VerdictDetailLevel::Everything
    } else {
        VerdictDetailLevel::Findings
    };
    for run in &runs {
        render::print_run(run, detail);
        print(paint(DIM, run_footer(run)));
    }
    Ok(exit_code(all_loaded))
}

/// Returns a line on what the run tested, when it started, what it replays and what it cost.
fn run_footer(run: &JudgedRun) -> String {
    let mut facts = Vec::new();
    let setup = TestedConfiguration::from_meta(&run.meta).to_string();
    if !setup.is_empty() {
        facts.push(setup);
    }
    if let Some(started_at) = run.meta.run.started_at {
        let local_time = TimeZone::system().to_datetime(started_at);
        facts.push(local_time.strftime("%Y-%m-%d %H:%M:%S").to_string());
    }
    if let Some(original) = &run.meta.run.replay_of {
        facts.push(format!("a replay of {original}"));
    }
    if let Some(cost) = run.meta.session.cost_usd {
        facts.push(format!("${cost:.4} spent"));
    }
    facts.join(" · ")
}
