//! The `explore` command, which runs randomly generated agent sessions and prints a small scenario
//! for each distinct failure that it finds. To get that scenario it "shrinks" the failing session,
//! which means running ever smaller versions of it to find the smallest that still fails.

use std::process::ExitCode;
use std::time::Duration;

use jiff::SignedDuration;
use serde_json::json;

use super::console::{BAD, BOLD, CAUTION, DIM, paint, print, print_json, print_stderr};
use super::context::CommandContext;
use super::generated_session_args::GeneratedSessionArgs;
use super::offline::render::{self, VerdictDetailLevel, success_style};
use crate::analysis::report::RunReportJson;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::EngineRequest;
use crate::engine::events::{EngineEvent, ExploreProgress, RequestOutcome};
use crate::engine::jobs::request::ExplorePlan;
use crate::store::history::no_build_suffix;

/// How many sessions end between two lines of progress.
const SESSIONS_PER_PROGRESS_LINE: u64 = 10;

/// Run random sessions, and reduce each failure to a small scenario
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox explore --seed 1 --sessions 100\n  \
    beacon-sandbox explore --agent all --via all --sessions 1000 --time-limit 10m"
)]
pub struct ExploreArgs {
    /// The same seed gives the same sessions [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions to run; they rotate through the chosen agents and collection modes
    #[arg(long, value_name = "N", default_value_t = ExplorePlan::DEFAULT_SESSION_COUNT, value_parser = clap::value_parser!(u64).range(1..))]
    sessions: u64,
    /// Start nothing more after this long, such as 90s or 10m
    #[arg(long, value_name = "TIME", value_parser = parse_time_limit)]
    time_limit: Option<Duration>,
    /// Do not reduce a failing session to a smaller one
    #[arg(long)]
    no_shrink: bool,
    #[command(flatten)]
    common: GeneratedSessionArgs,
}

/// Parses a positive duration such as `90s` or `10m`. A number without a unit means seconds.
fn parse_time_limit(text: &str) -> Result<Duration, &'static str> {
    let duration = if let Ok(seconds) = text.parse() {
        Some(Duration::from_secs(seconds))
    } else if let Ok(signed_duration) = text.parse::<SignedDuration>() {
        Duration::try_from(signed_duration).ok()
    } else {
        None
    };
    match duration {
        Some(duration) if !duration.is_zero() => Ok(duration),
        _ => Err("give a time such as 90s or 10m"),
    }
}

/// Explores and prints the findings. It exits 0 only if sessions ran and none of them failed.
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

    let mut previous_progress = ExploreProgress::default();
    let on_event = |event| {
        if let EngineEvent::Exploring(progress) = event {
            print_progress(&progress, &previous_progress, plan.session_count);
            previous_progress = progress;
        }
    };
    let (outcome, exit) = request.run_with(on_event).await?;
    let RequestOutcome::Explored(result) = outcome else {
        return Ok(exit.without_result());
    };

    if args.common.json {
        print_result_as_json(&result, plan.seed);
    } else {
        print_result_as_text(&result, plan.seed);
    }
    if let Some(error) = result.error {
        return Err(error);
    }
    Ok(exit.with_success(result.is_clean()))
}

/// Prints what is new in `progress` since the `previous` report.
fn print_progress(progress: &ExploreProgress, previous: &ExploreProgress, planned_count: u64) {
    for finding in progress.findings.iter().skip(previous.findings.len()) {
        print_stderr(paint(BAD, format!("found {}", finding.headline())));
    }

    let is_count_due = progress.session_count / SESSIONS_PER_PROGRESS_LINE
        > previous.session_count / SESSIONS_PER_PROGRESS_LINE;
    if progress.is_shrinking && !previous.is_shrinking {
        print_stderr(paint(DIM, "shrinking a session that failed"));
    } else if is_count_due {
        let count = format!("{}/{planned_count} sessions", progress.session_count);
        print_stderr(paint(DIM, count));
    }
}

fn print_result_as_json(result: &ExploreProgress, seed: u64) {
    let runs: Vec<_> = result
        .findings
        .iter()
        .map(|finding| RunReportJson::from_run(&finding.run))
        .collect();
    let mut summary = json!({
        "ok": result.is_clean(),
        "seed": seed,
        "sessions": result.session_count,
        "findings": result.findings.len(),
        "known_gaps": result.known_gaps,
        "beacon_tested": result.session_count > 0 && !result.uses_reference,
        "stopped": result.was_stopped,
        "left_out": result.skipped_agents,
    });
    if result.no_build {
        summary["no_build"] = true.into();
    }
    print_json(&json!({ "findings": result.findings, "runs": runs, "summary": summary }));
}

fn print_result_as_text(result: &ExploreProgress, seed: u64) {
    for finding in &result.findings {
        let headline = paint(BOLD, finding.headline());
        let summary = paint(DIM, finding.summary_line());
        print(format!("\n{headline}\n{summary}"));
        render::print_run(&finding.run, VerdictDetailLevel::Brief);
        print(paint(DIM, &finding.command));
    }

    if let Some(note) = result.skipped_agents_note() {
        print(paint(DIM, note));
    }
    for reason in &result.stale_reasons {
        print(paint(CAUTION, reason));
    }
    if result.uses_reference {
        let note = "Beacon was not tested: this used the reference collector";
        print(paint(DIM, note));
    }
    let style = success_style(result.is_clean());
    print(paint(style, totals_line(result, seed)));
}

/// Returns a line such as `seed 1: 100 sessions, 2 findings (3 known gaps aside)`.
fn totals_line(result: &ExploreProgress, seed: u64) -> String {
    let stopped_prefix = if result.was_stopped {
        "stopped after "
    } else {
        ""
    };
    let sessions = pluralize(result.session_count as usize, "session");
    let findings = pluralize(result.findings.len(), "finding");
    let gaps = pluralize(result.known_gaps.len(), "known gap");
    let suffix = no_build_suffix(result.no_build);
    format!("seed {seed}: {stopped_prefix}{sessions}, {findings} ({gaps} aside){suffix}")
}
