//! `explore`.

use std::process::ExitCode;
use std::time::Duration;

use super::args::GeneratedArgs;
use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json, tell};
use super::live;
use super::saved::render::{self, Detail};
use super::setting::Setting;
use super::signals::Signals;
use crate::analysis::report::RunDocument;
use crate::base::problem::Result;
use crate::base::text::count;
use crate::engine::jobs::explore::{Log, Plan, explore};
use crate::store::history::no_build_remark;

/// How many sessions pass between two lines of progress.
const TOLD_EVERY: u64 = 10;

/// Generate sessions, and shrink each that fails to a small scenario
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox explore --seed 1 --sessions 100\n  \
    beacon-sandbox explore --agent all --via all --sessions 1000 --time-limit 10m"
)]
pub struct Args {
    /// The same seed gives the same sessions [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many sessions; they take the chosen agents and paths in turn
    #[arg(long, value_name = "N", default_value_t = Plan::USUAL_SESSIONS, value_parser = clap::value_parser!(u64).range(1..))]
    sessions: u64,
    /// Start nothing more after this long, such as 90s or 10m
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    time_limit: Option<Duration>,
    /// Keep the first session with each cause as it is
    #[arg(long)]
    no_shrink: bool,
    #[command(flatten)]
    common: GeneratedArgs,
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

pub async fn execute(args: Args, setting: &Setting) -> Result<ExitCode> {
    let (launcher, progress) = (args.common.launcher(setting)?, live::preparation());
    let plan = Plan {
        seed: args.seed.unwrap_or_else(Plan::new_seed),
        sessions: args.sessions,
        time_limit: args.time_limit,
        shrinks: !args.no_shrink,
    };
    tell(paint(DIM, format!("seed {}", plan.seed)));
    let (cancel, mut told) = (launcher.options.cancel.clone(), Log::default());
    let hear = |log: &Log| {
        log.finds
            .iter()
            .skip(told.finds.len())
            .for_each(|find| tell(paint(BAD, format!("found {}", find.headline()))));
        if log.is_shrinking && !told.is_shrinking {
            tell(paint(DIM, "shrinking a session that failed"));
        } else if log.sessions / TOLD_EVERY > told.sessions / TOLD_EVERY {
            tell(paint(
                DIM,
                format!("{}/{} sessions", log.sessions, plan.sessions),
            ));
        }
        told = log.clone();
    };
    let (log, signal) = Signals::listen()?
        .cancelling(&cancel, explore(launcher, plan, &progress, hear))
        .await;
    let log = log?;
    let is_ok = log.is_clean();
    if args.common.json {
        print_document(&log, plan, is_ok)
    } else {
        show(&log, plan, is_ok)
    }
    log.problem.map_or(Ok(()), Err)?;
    Ok(signal.map_or(
        if is_ok {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        },
        ExitCode::from,
    ))
}

fn print_document(log: &Log, plan: Plan, is_ok: bool) {
    let runs: Vec<_> = log
        .finds
        .iter()
        .map(|find| RunDocument::of(&find.run))
        .collect();
    let mut summary = serde_json::json!({
        "ok": is_ok,
        "seed": plan.seed,
        "sessions": log.sessions,
        "findings": log.finds.len(),
        "known_gaps": log.known_gaps,
        "beacon_tested": log.sessions > 0 && !log.uses_reference,
        "stopped": log.was_stopped,
        "left_out": log.left_out,
    });
    if log.no_build {
        summary["no_build"] = true.into();
    }
    print_json(&serde_json::json!({ "findings": log.finds, "runs": runs, "summary": summary }));
}

fn show(log: &Log, plan: Plan, is_ok: bool) {
    for find in &log.finds {
        print(format!(
            "\n{}\n{}",
            paint(BOLD, find.headline()),
            paint(DIM, find.outline())
        ));
        render::run(&find.run, Detail::Brief);
        print(paint(DIM, &find.command));
    }
    if let Some(note) = log.left_out_note() {
        print(paint(DIM, note));
    }
    log.stale
        .iter()
        .for_each(|reason| print(paint(CAUTION, reason)));
    if log.uses_reference {
        print(paint(
            DIM,
            "Beacon was not tested: this used the reference collector",
        ));
    }
    let counts = [
        count(log.sessions as usize, "session"),
        count(log.finds.len(), "finding"),
    ]
    .join(", ");
    let stopped = if log.was_stopped {
        "stopped after "
    } else {
        ""
    };
    let gaps = count(log.known_gaps.len(), "known gap");
    let headline = format!(
        "seed {}: {stopped}{counts} ({gaps} aside){}",
        plan.seed,
        no_build_remark(log.no_build)
    );
    print(paint(if is_ok { GOOD } else { BAD }, headline));
}
