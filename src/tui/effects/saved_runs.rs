//! Reading and deleting saved runs.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::base::error::UserError;
use crate::engine::events::SessionTotals;
use crate::engine::jobs;
use crate::format::record::BeaconLog;
use crate::store;
use crate::store::JudgedRun;
use crate::store::history::{RunHistoryEntry, SavedRunStatus, run_name};
use crate::tui::message::DashboardMessage;
use crate::tui::state::{JobDisplayState, JobDisplayStatus};

/// A run that cannot be read is shown as an ERROR that says why.
pub fn load_job(dir: &Path) -> JobDisplayState {
    match (JudgedRun::load(dir), RunHistoryEntry::read(dir)) {
        (Ok(run), _) => JobDisplayState::from_saved_run(run),
        (Err(_), Some(run)) if run.status == SavedRunStatus::InProgress => JobDisplayState {
            scenario: run.scenario,
            dir: Some(run.dir),
            status: JobDisplayStatus::RunningElsewhere,
            ..JobDisplayState::default()
        },
        (Err(mut problem), run) => {
            if run
                .as_ref()
                .is_some_and(|run| run.status == SavedRunStatus::Unjudged)
            {
                problem = problem.with_fix("judge it again");
            }
            let scenario = run.map(|run| run.scenario).filter(|id| !id.is_empty());
            JobDisplayState::from_saved_run(JudgedRun::from_error(
                dir,
                &scenario.unwrap_or_else(|| run_name(dir)),
                &problem,
            ))
        }
    }
}

pub fn load_jobs_with_sessions(dirs: &[PathBuf]) -> Vec<JobDisplayState> {
    dirs.par_iter()
        .map(|dir| with_session(load_job(dir), dir))
        .collect()
}

fn with_session(mut job: JobDisplayState, dir: &Path) -> JobDisplayState {
    if let Ok(totals) =
        jobs::saved_runs::read_activities(dir, |activity| job.append_activity(&activity))
    {
        job.totals = SessionTotals {
            cost_usd: job.totals.cost_usd,
            ..totals
        };
    }
    let times = &mut job.log_progress.by_second;
    let _ = BeaconLog::File(dir.join(store::LOG)).for_each_event(|_, event| {
        event
            .iter()
            .filter_map(|event| event.time())
            .for_each(|time| *times.entry(time.as_second()).or_default() += 1);
    });
    job
}

pub fn delete_runs(dirs: &[PathBuf]) -> DashboardMessage {
    let (mut deleted, mut left) = (0, Vec::new());
    for dir in dirs {
        match store::clean::delete_run(dir) {
            Ok(foreign) => {
                deleted += 1;
                left.extend(
                    foreign.iter().map(|path| {
                        format!("{} is no file of a run, so it was left", path.display())
                    }),
                );
            }
            Err(problem) => left.push(problem.to_string()),
        }
    }
    DashboardMessage::RunsDeleted(
        deleted,
        (!left.is_empty()).then(|| UserError::new(left.join("\n"))),
    )
}
