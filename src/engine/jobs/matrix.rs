//! Which saved runs the matrix is made from.

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::verify::Verifier;
use crate::analysis::report::matrix::Matrix;
use crate::store::Judged;
use crate::store::history::Listed;
use crate::store::meta::Observed;
use crate::store::verdict::Outcome;

/// The matrix of the build that was tested last among `dirs`. Of each scenario, agent and path, the newest run counts.
pub fn of_runs(dirs: &[PathBuf], verifier: &Verifier) -> Matrix {
    let mut runs: Vec<Judged> = dirs
        .par_iter()
        .filter_map(|dir| Judged::saved(dir).ok())
        .filter(shows_capture)
        .collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.meta.run.started_at));
    let build = |run: &Judged| {
        (
            run.meta.build.beacon_sha256.clone(),
            run.meta.build.collector_sha256.clone(),
        )
    };
    let (newest, mut seen) = (runs.first().map(build), HashSet::new());
    runs.retain(|run| {
        Some(build(run)) == newest
            && seen.insert((
                run.verdict.scenario.clone(),
                run.meta.agent().as_str(),
                run.meta.via(),
            ))
    });
    // Earlier releases saved no capabilities.
    runs.par_iter_mut()
        .filter(|run| run.verdict.capabilities.is_empty())
        .for_each(|run| {
            run.verdict.capabilities = verifier
                .verdict(&run.dir)
                .map(|verdict| verdict.capabilities)
                .unwrap_or_default();
        });
    Matrix::of(&runs)
}

/// [`of_runs`] for a whole history, of which it reads only the runs of the last build.
pub fn of_history(history: &[Listed], verifier: &Verifier) -> Matrix {
    let is_session = |run: &&Listed| run.replay_of.is_none() && run.tested.agent.real().is_some();
    let sessions = history.iter().filter(is_session);
    let last = sessions
        .clone()
        .find(|run| Judged::saved(&run.dir).is_ok_and(|run| shows_capture(&run)));
    let of_build = sessions.filter(|run| {
        last.is_some_and(|last| last.tested.beacon_build() == run.tested.beacon_build())
    });
    of_runs(
        &of_build.map(|run| run.dir.clone()).collect::<Vec<_>>(),
        verifier,
    )
}

fn shows_capture(Judged { verdict, meta, .. }: &Judged) -> bool {
    let is_session = meta.run.replay_of.is_none() && verdict.real_agent;
    is_session
        && meta.build.tested != Observed::No
        && matches!(verdict.outcome, Outcome::Pass | Outcome::Fail)
}
