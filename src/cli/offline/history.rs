//! `runs` and `show`.

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::render::{self, PLAIN, VerdictDetailLevel, outcome_style};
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
    /// Only scenarios whose id starts so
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

/// Print a saved verdict, judging nothing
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

/// One saved run in the list.
#[derive(Serialize)]
struct RunListJsonRow<'a> {
    name: &'a str,
    dir: String,
    scenario: &'a str,
    started_at: Timestamp,
    duration_ms: Option<u64>,
    state: &'static str,
    outcome: Option<VerdictOutcome>,
    known_gaps: usize,
    batch: &'a Option<String>,
    replay_of: &'a Option<String>,
    #[serde(flatten)]
    tested: &'a TestedConfiguration,
}

fn state(run: &RunHistoryEntry) -> &'static str {
    match run.status {
        SavedRunStatus::Judged(_) => "judged",
        SavedRunStatus::InProgress => "running",
        SavedRunStatus::Unjudged => "unjudged",
        SavedRunStatus::Damaged(_) => "damaged",
    }
}

pub fn list_runs(args: &RunsArgs, setting: &CommandContext) -> Result<ExitCode> {
    let folder = args.folder.path(setting);
    let mut runs = history::list_runs(&folder)?;
    runs.retain(|run| {
        args.scenario
            .as_ref()
            .is_none_or(|start| run.scenario.starts_with(start))
    });
    runs.retain(|run| args.outcome.is_none() || run.outcome() == args.outcome);
    runs.retain(|run| args.agent.is_none() || run.tested.agent.real_agent() == args.agent);
    runs.truncate(args.limit.unwrap_or(usize::MAX));
    if args.json {
        let rows = runs.iter().map(|run| RunListJsonRow {
            name: &run.name,
            dir: run.dir.display().to_string(),
            scenario: &run.scenario,
            started_at: run.started,
            duration_ms: run.duration_ms,
            state: state(run),
            outcome: run.outcome(),
            known_gaps: run.known_gap_count,
            batch: &run.batch,
            replay_of: &run.replay_of,
            tested: &run.tested,
        });
        print_json(&std::collections::BTreeMap::from([(
            "runs",
            rows.collect::<Vec<_>>(),
        )]));
    } else if runs.is_empty() {
        print_stderr(format!(
            "no such runs in {}; make some with `beacon-sandbox run`",
            paint(PLAIN, setting.directories.abbreviate_path(&folder))
        ));
    } else {
        let zone = TimeZone::system();
        let row = |run: &RunHistoryEntry| {
            let gaps = if run.known_gap_count > 0 {
                format!(" ({})", pluralize(run.known_gap_count, "gap"))
            } else {
                String::new()
            };
            let standing = match run.status {
                SavedRunStatus::Judged(outcome) => {
                    (outcome_style(outcome), format!("{outcome}{gaps}"))
                }
                SavedRunStatus::Damaged(_) => (BAD, state(run).to_owned()),
                _ => (CAUTION, state(run).to_owned()),
            };
            let replay = if run.replay_of.is_some() {
                "replay · "
            } else {
                ""
            };
            vec![
                (
                    DIM,
                    zone.to_datetime(run.started)
                        .strftime("%Y-%m-%d %H:%M")
                        .to_string(),
                ),
                standing,
                (PLAIN, run.name.clone()),
                (DIM, run.batch.clone().unwrap_or_default()),
                (DIM, format!("{replay}{}", run.tested)),
            ]
        };
        let head = ["STARTED", "OUTCOME", "RUN", "BATCH", "TESTED"]
            .map(|title| (DIM, title.to_owned()))
            .to_vec();
        render::print_table(
            "",
            &[head]
                .into_iter()
                .chain(runs.iter().map(row))
                .collect::<Vec<_>>(),
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show_runs(args: &ShowArgs, setting: &CommandContext) -> Result<ExitCode> {
    let dirs = history::resolve(&args.folder.path(setting), &args.run)?;
    let runs: Vec<_> = dirs
        .iter()
        .filter_map(|dir| JudgedRun::load(dir).inspect_err(print_error).ok())
        .collect();
    let all_shown = runs.len() == dirs.len();
    if args.json {
        let mut report = RunsReport::new(runs, Vec::new(), false);
        report.summary.ok &= all_shown;
        print_json(&report.to_json());
        return Ok(exit_code(all_shown));
    }
    for run in &runs {
        render::print_run(
            run,
            if args.all {
                VerdictDetailLevel::Everything
            } else {
                VerdictDetailLevel::Findings
            },
        );
        let started = run.meta.run.started_at.map(|time| {
            TimeZone::system()
                .to_datetime(time)
                .strftime("%Y-%m-%d %H:%M:%S")
                .to_string()
        });
        let facts = [
            Some(TestedConfiguration::from_meta(&run.meta).to_string())
                .filter(|tested| !tested.is_empty()),
            started,
            run.meta
                .run
                .replay_of
                .as_ref()
                .map(|original| format!("a replay of {original}")),
            run.meta
                .session
                .cost_usd
                .map(|cost| format!("${cost:.4} spent")),
        ];
        print(paint(
            DIM,
            facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        ));
    }
    Ok(exit_code(all_shown))
}
