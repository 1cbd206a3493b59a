//! Giving two builds identical input, to see how their logs differ.

use std::path::PathBuf;

use super::launch::{self, Launcher, Loaded};
use super::verify::Verifier;
use crate::beacon::build::BeaconChoice;
use crate::choices::Choices;
use crate::diff::Diff;
use crate::problem::{Problem, Result};
use crate::progress::Progress;
use crate::record::Via;
use crate::runner::Batch;
use crate::scenario::Entry;
use crate::store::Judged;
use crate::store::meta::ModelKind;
use crate::store::verdict::Outcome;

/// What both builds are given.
pub enum Input {
    Runs(Vec<PathBuf>),
    /// They are recorded first.
    Scenarios(Vec<Entry>),
}

/// A front's way of showing a batch while it runs.
pub trait Viewer {
    /// Where the preparation of a batch is shown.
    fn progress(&self) -> Progress;

    /// Plans a batch and runs it. `None` if the user stopped it.
    async fn watch(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Option<Vec<Judged>>>;
}

/// `None` if the user stopped it.
pub async fn compare(
    launcher: &Launcher,
    verifier: &Verifier,
    builds: [&BeaconChoice; 2],
    input: Input,
    viewer: &mut impl Viewer,
) -> Result<Option<Diff>> {
    let through = |build: &BeaconChoice| {
        let choices = Choices {
            beacon: Some(build.clone()),
            model: Some(ModelKind::Scripted),
            via: Vec::new(),
            ..launcher.choices.clone()
        };
        Launcher { choices, ..launcher.clone() }
    };
    // A mistyped build is reported before anything is recorded.
    builds.into_iter().try_for_each(|build| through(build).choices.origin(&launcher.places).map(drop))?;
    let dirs = match input {
        Input::Runs(dirs) => dirs,
        Input::Scenarios(entries) => {
            // On the reference collector, so that the input favours neither build. Only a Beacon can install hooks, so
            // their input is recorded with one of the two.
            let installer = builds.into_iter().find(|build| **build != BeaconChoice::Reference);
            let (with_hooks, plain): (Vec<Entry>, Vec<Entry>) =
                entries.into_iter().partition(|entry| installer.is_some() && entry.scenario.own_via() == Via::System);
            let mut dirs = Vec::new();
            for (build, entries) in [(Some(&BeaconChoice::Reference), plain), (installer, with_hooks)] {
                let Some(build) = build.filter(|_| !entries.is_empty()) else { continue };
                let (recorder, entries, progress) = (through(build), Loaded::all(entries), viewer.progress());
                let Some(runs) = viewer.watch(async move { recorder.sessions(&entries, &progress).await }).await?
                else {
                    return Ok(None);
                };
                dirs.extend(if runs.is_empty() { Vec::new() } else { comparable(runs)? });
            }
            dirs
        }
    };
    let (recordings, mut sides) = (&launch::recordings(verifier, &dirs)?, [Vec::new(), Vec::new()]);
    for (side, build) in sides.iter_mut().zip(builds) {
        let (replayer, progress) = (through(build), viewer.progress());
        let Some(runs) = viewer.watch(async move { replayer.replays(recordings, &progress).await }).await? else {
            return Ok(None);
        };
        *side = comparable(runs)?;
    }
    Diff::between(&sides[0], &sides[1]).map(Some)
}

/// The runs' directories, if every one of them can be compared.
fn comparable(runs: Vec<Judged>) -> Result<Vec<PathBuf>> {
    match runs.iter().map(|run| &run.verdict).find(|verdict| verdict.outcome == Outcome::Error) {
        Some(broken) => Err(Problem::new(format!(
            "{}: {}",
            broken.scenario,
            broken.reason.as_deref().unwrap_or("it could not be run")
        ))),
        None if runs.is_empty() => Err(Problem::new("there is nothing to compare")),
        None => Ok(runs.into_iter().map(|run| run.dir).collect()),
    }
}
