//! Reading and deleting saved runs.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::base::problem::Problem;
use crate::engine::jobs;
use crate::engine::runner::Totals;
use crate::format::record::Log;
use crate::store;
use crate::store::Judged;
use crate::store::history::{Listed, Standing, name_of};
use crate::tui::message::Message;
use crate::tui::state::{Job, Stage};

/// A run that cannot be read is shown as an ERROR that says why.
pub fn verdict(dir: &Path) -> Job {
    match (Judged::saved(dir), Listed::read(dir)) {
        (Ok(run), _) => Job::saved(run),
        (Err(_), Some(run)) if run.standing == Standing::InProgress => Job {
            scenario: run.scenario,
            dir: Some(run.dir),
            stage: Stage::Elsewhere,
            ..Job::default()
        },
        (Err(mut problem), run) => {
            if run
                .as_ref()
                .is_some_and(|run| run.standing == Standing::Unjudged)
            {
                problem = problem.fix("judge it again");
            }
            let scenario = run.map(|run| run.scenario).filter(|id| !id.is_empty());
            Job::saved(Judged::failed(
                dir,
                &scenario.unwrap_or_else(|| name_of(dir)),
                &problem,
            ))
        }
    }
}

pub fn open(dirs: &[PathBuf]) -> Vec<Job> {
    dirs.par_iter()
        .map(|dir| with_session(verdict(dir), dir))
        .collect()
}

fn with_session(mut job: Job, dir: &Path) -> Job {
    if let Ok(totals) = jobs::saved::narrate(dir, |activity| job.note(&activity)) {
        job.totals = Totals {
            cost_usd: job.totals.cost_usd,
            ..totals
        };
    }
    let times = &mut job.tally.by_second;
    let _ = Log::File(dir.join(store::LOG)).each_event(|_, event| {
        event
            .iter()
            .filter_map(|event| event.time())
            .for_each(|time| *times.entry(time.as_second()).or_default() += 1);
    });
    job
}

pub fn delete(dirs: &[PathBuf]) -> Message {
    let (mut deleted, mut left) = (0, Vec::new());
    for dir in dirs {
        match store::clean::delete(dir) {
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
    Message::Deleted(
        deleted,
        (!left.is_empty()).then(|| Problem::new(left.join("\n"))),
    )
}
