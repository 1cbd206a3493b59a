//! `explore`.

use std::process::ExitCode;
use std::time::Duration;

use super::args::GeneratedSessionArgs;
use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json, print_stderr};
use super::context::CommandContext;
use super::offline::render::{self, VerdictDetailLevel};
use crate::analysis::report::RunReportJson;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::EngineRequest;
use crate::engine::events::ExploreProgress;
use crate::engine::events::{EngineEvent, RequestOutcome};
use crate::engine::jobs::request::ExplorePlan;
use crate::store::history::no_build_suffix;

/// How many sessions pass between two lines of progress.
const TOLD_EVERY: u64 = 10;

/// Generate sessions, and shrink each that fails to a small scenario
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox explore --seed 1 --sessions 100\n  \
    beacon-sandbox explore --agent all --via all --sessions 1000 --time-limit 10m"
)]
pub struct ExploreArgs {
    /// The same seed gives the same sessions [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions; they take the chosen agents and paths in turn
    #[arg(long, value_name = "N", default_value_t = ExplorePlan::DEFAULT_SESSION_COUNT, value_parser = clap::value_parser!(u64).range(1..))]
    sessions: u64,
    /// Start nothing more after this long, such as 90s or 10m
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    time_limit: Option<Duration>,
    /// Keep the first session with each cause as it is
    #[arg(long)]
    no_shrink: bool,
    #[command(flatten)]
    common: GeneratedSessionArgs,
}

/// A bare number is of seconds.
fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let worded = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(worded)
        .filter(|time| !time.is_zero())
        .ok_or("give a time such as 90s or 10m")
}

pub async fn execute(args: ExploreArgs, context: &CommandContext) -> Result<ExitCode> {
    let plan = ExplorePlan {
        seed: args.seed.unwrap_or_else(ExplorePlan::new_seed),
        session_count: args.sessions,
        time_limit: args.time_limit,
        should_shrink: !args.no_shrink,
    };
    let request = args
        .common
        .to_console_request(EngineRequest::Explore(plan), context)?;
    print_stderr(paint(DIM, format!("seed {}", plan.seed)));

    let mut printed = ExploreProgress::default();
    let on_event = |event| {
        if let EngineEvent::Exploring(progress) = event {
            print_progress(&progress, &printed, plan);
            printed = progress;
        }
    };
    let (outcome, exit) = request.run_with(on_event).await?;
    let RequestOutcome::Explored(result) = outcome else {
        return Ok(exit.without_result());
    };

    let is_ok = result.is_clean();
    if args.common.json {
        print_document(&result, plan, is_ok);
    } else {
        show(&result, plan, is_ok);
    }
    if let Some(error) = result.error {
        return Err(error);
    }
    Ok(exit.with_result(if is_ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }))
}

/// Prints what is new in `progress` since `printed`.
fn print_progress(progress: &ExploreProgress, printed: &ExploreProgress, plan: ExplorePlan) {
    for finding in progress.findings.iter().skip(printed.findings.len()) {
        print_stderr(paint(BAD, format!("found {}", finding.headline())));
    }
    if progress.is_shrinking && !printed.is_shrinking {
        print_stderr(paint(DIM, "shrinking a session that failed"));
    } else if progress.session_count / TOLD_EVERY > printed.session_count / TOLD_EVERY {
        print_stderr(paint(
            DIM,
            format!("{}/{} sessions", progress.session_count, plan.session_count),
        ));
    }
}

fn print_document(log: &ExploreProgress, plan: ExplorePlan, is_ok: bool) {
    let runs: Vec<_> = log
        .findings
        .iter()
        .map(|find| RunReportJson::from_run(&find.run))
        .collect();
    let mut summary = serde_json::json!({
        "ok": is_ok,
        "seed": plan.seed,
        "sessions": log.session_count,
        "findings": log.findings.len(),
        "known_gaps": log.known_gaps,
        "beacon_tested": log.session_count > 0 && !log.uses_reference,
        "stopped": log.was_stopped,
        "left_out": log.skipped_agents,
    });
    if log.no_build {
        summary["no_build"] = true.into();
    }
    print_json(&serde_json::json!({ "findings": log.findings, "runs": runs, "summary": summary }));
}

fn show(log: &ExploreProgress, plan: ExplorePlan, is_ok: bool) {
    for find in &log.findings {
        print(format!(
            "\n{}\n{}",
            paint(BOLD, find.headline()),
            paint(DIM, find.summary_line())
        ));
        render::print_run(&find.run, VerdictDetailLevel::Brief);
        print(paint(DIM, &find.command));
    }
    if let Some(note) = log.skipped_agents_note() {
        print(paint(DIM, note));
    }
    log.stale_reasons
        .iter()
        .for_each(|reason| print(paint(CAUTION, reason)));
    if log.uses_reference {
        print(paint(
            DIM,
            "Beacon was not tested: this used the reference collector",
        ));
    }
    let counts = [
        pluralize(log.session_count as usize, "session"),
        pluralize(log.findings.len(), "finding"),
    ]
    .join(", ");
    let stopped = if log.was_stopped {
        "stopped after "
    } else {
        ""
    };
    let gaps = pluralize(log.known_gaps.len(), "known gap");
    let headline = format!(
        "seed {}: {stopped}{counts} ({gaps} aside){}",
        plan.seed,
        no_build_suffix(log.no_build)
    );
    print(paint(if is_ok { GOOD } else { BAD }, headline));
}
