//! The dashboard's blocking work on saved runs: loading them for display, analysing them, and
//! deleting them.
//!
//! A *job* is a run as the dashboard displays it. A run's *verdict* comes from the judge, which
//! checks Beacon's log against what the agent did.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::analysis::judge::JudgeOptions;
use crate::analysis::judge::timeline::RunTimeline;
use crate::analysis::mutate::MutationResult;
use crate::analysis::report::matrix::CapabilityMatrix;
use crate::base::error::{Result, UserError};
use crate::engine::events::SessionTotals;
use crate::engine::jobs::accept::{AcceptancePlan, AcceptanceScope};
use crate::engine::jobs::gaps::{self, GapListEntry};
use crate::engine::jobs::{self, RunVerifier, matrix};
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::BeaconLog;
use crate::store::history::{self, RunHistoryEntry, SavedRunStatus, run_name};
use crate::store::{self, JudgedRun};
use crate::tui::message::DashboardMessage;
use crate::tui::state::{JobDisplayState, JobDisplayStatus};

/// Loads a run's verdict for display. A run that is still in progress is shown as running, and one
/// that cannot be read is shown as an ERROR that says why.
pub fn load_job(dir: &Path) -> JobDisplayState {
    let judged_run = JudgedRun::load(dir);
    let history_entry = RunHistoryEntry::read(dir);
    let mut error = match judged_run {
        Ok(run) => return JobDisplayState::from_saved_run(run),
        Err(error) => error,
    };

    let mut scenario = run_name(dir);
    if let Some(entry) = history_entry {
        if entry.status == SavedRunStatus::InProgress {
            return JobDisplayState {
                scenario: entry.scenario,
                dir: Some(entry.dir),
                status: JobDisplayStatus::RunningElsewhere,
                ..JobDisplayState::default()
            };
        }
        if entry.status == SavedRunStatus::Unjudged {
            error = error.with_fix("judge it again");
        }
        if !entry.scenario.is_empty() {
            scenario = entry.scenario;
        }
    }
    JobDisplayState::from_saved_run(JudgedRun::from_error(dir, &scenario, &error))
}

/// Loads runs in parallel, each with its verdict, its agent's session and the times of its events.
pub fn load_jobs_with_sessions(dirs: &[PathBuf]) -> Vec<JobDisplayState> {
    dirs.par_iter()
        .map(|dir| {
            let mut job = load_job(dir);
            add_session(&mut job, dir);
            add_event_times(&mut job, dir);
            job
        })
        .collect()
}

/// Loads the run or the batch that `name` means on the command line, with the runs' sessions.
pub fn load_jobs_by_name(name: &str, environment: &RunEnvironment) -> Result<Vec<JobDisplayState>> {
    let dirs = history::resolve_runs(&environment.runs_dir, name.as_ref())?;
    Ok(load_jobs_with_sessions(&dirs))
}

/// Fills in what the agent did and its totals, as far as the run's transcript can be read.
fn add_session(job: &mut JobDisplayState, dir: &Path) {
    let totals = jobs::saved_runs::read_activities(dir, |activity| job.append_activity(&activity));
    if let Ok(totals) = totals {
        // The transcript supplies every total except the cost, which `JobDisplayState::cost` takes
        // from the run's metadata.
        job.totals = SessionTotals {
            cost_usd: job.totals.cost_usd,
            ..totals
        };
    }
}

/// Counts the events of Beacon's log by second, for the histogram over time.
fn add_event_times(job: &mut JobDisplayState, dir: &Path) {
    let counts_by_second = &mut job.log_progress.by_second;
    // A run without a readable log is still worth showing.
    let _ = BeaconLog::File(dir.join(store::LOG)).for_each_event(|_line, parsed| {
        if let Ok(event) = parsed
            && let Some(time) = event.time()
        {
            *counts_by_second.entry(time.as_second()).or_default() += 1;
        }
    });
}

/// Tests the judge. It damages copies of a run in every known way, and reports for each copy
/// whether the judge noticed.
pub fn mutate_run(
    dir: &Path,
    environment: &RunEnvironment,
    options: JudgeOptions,
) -> Result<Vec<MutationResult>> {
    create_verifier(environment, options)?.mutate_all(dir)
}

/// Builds the table of a run's tool calls. For each call, it shows what the agent did, what the
/// agent sent to Beacon, and what Beacon logged.
pub fn load_timeline(
    dir: &Path,
    environment: &RunEnvironment,
    options: JudgeOptions,
) -> Result<RunTimeline> {
    create_verifier(environment, options)?.timeline(dir)
}

/// Builds the table of what Beacon captures of each agent, from the saved runs.
pub fn build_matrix(
    environment: &RunEnvironment,
    options: JudgeOptions,
) -> Result<CapabilityMatrix> {
    let verifier = create_verifier(environment, options)?;
    let runs = history::list_runs(&environment.runs_dir)?;
    let run_dirs = matrix::runs_of_latest_build(&runs);
    let suite = environment.load_suite()?;
    Ok(matrix::build_from_runs(&run_dirs, &suite, &verifier))
}

fn create_verifier(environment: &RunEnvironment, options: JudgeOptions) -> Result<RunVerifier> {
    RunVerifier::new(
        &environment.directories,
        environment.suite_path.as_deref(),
        options,
    )
}

/// Lists the known gaps, which are faults that do not fail a run. Each comes with its status in the
/// saved runs, such as occurred or fixed.
pub fn list_gaps(environment: &RunEnvironment) -> Result<Vec<GapListEntry>> {
    let suite = environment.load_suite()?;
    gaps::list_with_status(&suite, &environment.runs_dir)
}

/// Returns the bug report for one known gap, as Markdown.
pub fn bug_report(id: &str, environment: &RunEnvironment, options: JudgeOptions) -> Result<String> {
    let suite = environment.load_suite()?;
    let verifier = create_verifier(environment, options)?;
    Ok(gaps::build_bug_report(id, &suite, &environment.runs_dir, &verifier)?.to_markdown())
}

/// Returns the ids of the known gaps that the user's build has fixed, according to the saved runs.
pub fn find_fixed_gap_ids(environment: &RunEnvironment) -> Result<Vec<String>> {
    let ids = list_gaps(environment)?
        .into_iter()
        .filter(GapListEntry::can_be_dropped)
        .map(|gap| gap.id)
        .collect();
    Ok(ids)
}

/// Works out what accepting the conventions of these runs would write, and writes nothing.
pub fn plan_acceptance(
    dirs: &[PathBuf],
    scope: &AcceptanceScope,
    environment: &RunEnvironment,
) -> Result<Box<AcceptancePlan>> {
    let suite_path = environment.suite_path.as_deref();
    AcceptancePlan::for_scope(&environment.directories, suite_path, dirs, scope).map(Box::new)
}

/// Deletes each run that can be deleted, and returns the message that reports the result.
pub fn delete_runs(dirs: &[PathBuf]) -> DashboardMessage {
    let mut deleted_count = 0;
    let mut error_lines = Vec::new();
    for dir in dirs {
        match store::clean::delete_run(dir) {
            Ok(foreign_files) => {
                deleted_count += 1;
                for path in &foreign_files {
                    let path = path.display();
                    error_lines.push(format!(
                        "{path} does not belong to the run, so it was not deleted"
                    ));
                }
            }
            Err(error) => error_lines.push(error.to_string()),
        }
    }

    let error = if error_lines.is_empty() {
        None
    } else {
        Some(UserError::new(error_lines.join("\n")))
    };
    DashboardMessage::RunsDeleted {
        deleted_count,
        error,
    }
}
