//! The `verify` job: judges saved runs again, in parallel. To judge a run is to check Beacon's log
//! against what the agent did, using only the run's saved files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::front_link::{FrontLink, JobResult};
use super::request::RunArgument;
use super::verifier::RunVerifier;
use crate::engine::events::RequestOutcome;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::store::{JudgedRun, history};

/// Expands each name, such as `latest` or a folder, to the runs that it stands for. A run that is
/// named twice is listed once.
pub fn resolve_run_arguments(runs_dir: &Path, names: &[PathBuf]) -> Vec<RunArgument> {
    let mut arguments = Vec::new();
    let mut listed_runs = HashSet::new();
    for name in names {
        match history::resolve_runs(runs_dir, name) {
            Ok(runs) => {
                for run in runs {
                    let real_path = run.canonicalize().unwrap_or_else(|_| run.clone());
                    if listed_runs.insert(real_path) {
                        arguments.push(RunArgument::Found(run));
                    }
                }
            }
            Err(error) => arguments.push(RunArgument::Unknown {
                name: name.clone(),
                error,
            }),
        }
    }
    arguments
}

/// Judges each run again, and normally saves its verdict (see [`RunVerifier::verify`]). A run that
/// is unknown or cannot be read gets the outcome ERROR, and does not stop the others.
pub(super) async fn verify_runs(
    runs: &[RunArgument],
    environment: &RunEnvironment,
    options: &BatchOptions,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let verifier = RunVerifier::new(
        &environment.directories,
        environment.suite_path.as_deref(),
        options.judge.clone(),
    )?;
    link.send_notes(verifier.notes()).await;

    let verify_run = |run: &RunArgument| match run {
        RunArgument::Found(path) => verifier.verify(path),
        RunArgument::Unknown { name, error } => {
            JudgedRun::from_error(name, &history::run_name(name), error)
        }
    };
    let judged_runs = match runs {
        // Starting a thread pool is not worth it for a single run.
        [only_run] => vec![verify_run(only_run)],
        _ => runs.par_iter().map(verify_run).collect(),
    };
    Ok(RequestOutcome::Verified(judged_runs))
}
