//! Giving two builds identical input, to see how their logs differ.

use std::path::PathBuf;
use std::sync::Arc;

use super::exercise::Change;
use super::launch::{self, Ended, Launcher, Loaded, Viewer};
use super::verify::Verifier;
use crate::analysis::diff::Diff;
use crate::analysis::report::diff::Circumstances;
use crate::analysis::report::{Exercise, NotTested};
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::freshness::{CheckoutBinary, Freshness};
use crate::beacon::origin::{BeaconChoice, Origin};
use crate::engine::runner::{Recording, Testbed};
use crate::engine::settings::choices::Making;
use crate::format::record::Via;
use crate::format::scenario::{Entry, Install};
use crate::store::meta::ModelKind;
use crate::store::verdict::Outcome;
use crate::store::{Judged, Skipped};

/// What both builds are given.
pub enum Input {
    Runs(Vec<PathBuf>),
    /// They are recorded first.
    Scenarios(Vec<Entry>),
}

impl Input {
    /// Of a whole suite, all but the scenarios about an install, whose probes no replay has.
    pub fn of_suite(mut entries: Vec<Entry>) -> Self {
        entries.retain(|entry| {
            !entry
                .scenario
                .install
                .as_ref()
                .is_some_and(Install::has_probes)
        });
        Self::Scenarios(entries)
    }
}

/// Two builds, and what is asked of them.
pub struct Comparison<'a> {
    /// Before and after.
    sides: [Launcher; 2],
    verifier: &'a Verifier,
    /// The work tree was not named, and so stands for its sources, whatever its binaries are.
    is_after_implied: bool,
    /// Rebuild the checkouts among them first.
    pub rebuild: bool,
    /// Measure which changed lines the input exercises.
    pub coverage: bool,
    notes: Vec<String>,
}

impl<'a> Comparison<'a> {
    /// A missing build after is the work tree, and a missing one before is its branch point. `None` if there is no
    /// checkout for that.
    pub fn of(
        launcher: &Launcher,
        verifier: &'a Verifier,
        builds: &[BeaconChoice],
    ) -> Result<Option<Self>> {
        let mut launcher = launcher.clone();
        (launcher.choices.model, launcher.choices.via) = (Some(ModelKind::Scripted), Vec::new());
        let named = builds.iter().find_map(|build| {
            launcher
                .with_build(build.clone())
                .choices
                .checkout(&launcher.places)
        });
        let usual = launcher.choices.checkout(&launcher.places);
        launcher.choices.repository = named
            .or(usual.clone())
            .map(|checkout| BeaconChoice::Path(checkout.root));
        let is_after_implied = builds.len() < 2;
        let builds = match (builds, usual) {
            ([before, after], _) => [before.clone(), after.clone()],
            ([before], Some(checkout)) => [before.clone(), BeaconChoice::Path(checkout.root)],
            ([], Some(checkout)) => {
                let unknown = || {
                    Problem::new("git cannot tell where this branch left the main one")
                        .fix("name the build before with --beacon")
                };
                let point = checkout.branch_point("HEAD").ok_or_else(unknown)?;
                [BeaconChoice::Git(point), BeaconChoice::Path(checkout.root)]
            }
            _ => return Ok(None),
        }
        .map(|build| launcher.with_build(build));
        // A mistyped build is reported before anything is recorded.
        builds
            .iter()
            .try_for_each(|side| side.choices.origin(&side.places).map(drop))?;
        Ok(Some(Self {
            sides: builds,
            verifier,
            is_after_implied,
            rebuild: false,
            coverage: true,
            notes: Vec::new(),
        }))
    }

    /// `None` if the user stopped it.
    pub async fn run(
        mut self,
        input: Input,
        viewer: &mut impl Viewer,
    ) -> Result<Option<(Diff, Circumstances)>> {
        if viewer
            .unless_stopped(self.build(&viewer.progress()))
            .await
            .transpose()?
            .is_none()
        {
            return Ok(None);
        }
        let dirs = match input {
            Input::Runs(dirs) => Some(dirs),
            Input::Scenarios(entries) => self.record(entries, viewer).await?,
        };
        let Some(dirs) = dirs else { return Ok(None) };
        let (recordings, mut sides) = (launch::recordings(self.verifier, &dirs)?, Vec::new());
        for side in &self.sides {
            let Some(ended) = replay(side, &recordings, viewer).await? else {
                return Ok(None);
            };
            sides.push(ended);
        }
        let [before, after] = sides.as_slice() else {
            return Ok(None);
        };
        self.note_skipped(&after.skipped);
        let diff = Diff::between(&comparable(&before.runs)?, &comparable(&after.runs)?)?;
        let Some(exercise) = self.exercise(&recordings, after, viewer).await? else {
            return Ok(None);
        };
        Ok(Some((
            diff,
            Circumstances {
                notes: self.notes,
                exercise,
            },
        )))
    }

    /// Makes both builds ready, so that one which does not build is known before anything is recorded.
    async fn build(&mut self, progress: &Progress) -> Result<()> {
        for (side, name) in self.sides.iter_mut().zip(["before", "after"]) {
            if let Origin::Checkout(checkout) = side.choices.origin(&side.places)? {
                if self.rebuild {
                    side.rebuild(progress).await?;
                }
                let may_build_apart =
                    name == "after" && self.is_after_implied && !side.choices.no_build;
                let binaries =
                    side.choices
                        .binaries_of(&checkout, side.arch().await?, &side.places);
                let is_fresh =
                    |binary: &CheckoutBinary| matches!(binary.assess(), Ok(Freshness::Fresh(_)));
                if may_build_apart && !binaries.iter().all(is_fresh) {
                    side.choices.making = Making::Apart;
                }
            }
            Testbed::for_replays(&side.choices, &side.places, progress).await?;
            if let Origin::Apart(apart) = side.choices.origin(&side.places)? {
                self.notes.push(format!(
                    "the build {name} was made from {} by the checkout's own commands",
                    apart.title()
                ));
            }
        }
        Ok(())
    }

    /// On the reference collector, so that the input favours neither build. Only a Beacon can install hooks, so their
    /// input is recorded with one of the two.
    async fn record(
        &mut self,
        entries: Vec<Entry>,
        viewer: &mut impl Viewer,
    ) -> Result<Option<Vec<PathBuf>>> {
        let mut neutral = self.sides[0].with_build(BeaconChoice::Reference);
        neutral.choices.making = Making::Own;
        let installer = self
            .sides
            .iter()
            .find(|side| side.choices.beacon != Some(BeaconChoice::Reference));
        let needs_install = |entry: &Entry| {
            entry.scenario.own_via() == Via::System
                || entry.scenario.stand_in.is_some()
                || entry.scenario.needs_beacon()
                || !entry.scenario.can_run_by(Via::Ci)
        };
        let (with_hooks, plain): (Vec<Entry>, Vec<Entry>) = entries
            .into_iter()
            .partition(|entry| installer.is_some() && needs_install(entry));
        let mut all = Ended::default();
        for (recorder, entries) in [(Some(&neutral), plain), (installer, with_hooks)] {
            let Some(recorder) = recorder.filter(|_| !entries.is_empty()) else {
                continue;
            };
            let (entries, progress) = (Loaded::all(entries), viewer.progress());
            let Some(ended) = viewer.watch(recorder.sessions(&entries, &progress)).await? else {
                return Ok(None);
            };
            all.runs.extend(ended.runs);
            all.skipped.extend(ended.skipped);
        }
        self.note_skipped(&all.skipped);
        let dirs = comparable(&all.runs)?;
        let untried = NotTested::by(&all.runs)
            .map(|left| left.agents)
            .unwrap_or_default();
        let untried: Vec<&str> = untried.iter().map(|agent| agent.as_str()).collect();
        let agents = if untried.is_empty() {
            String::new()
        } else {
            format!("{} (--agent all); ", untried.join(", "))
        };
        self.notes.push(format!(
            "not compared: {agents}the settings that make an agent send, and the install probes, which only `run` tests"
        ));
        Ok(Some(dirs))
    }

    fn note_skipped(&mut self, skipped: &[Skipped]) {
        self.notes.extend(
            Skipped::merged(skipped)
                .iter()
                .map(|one| format!("skipped {}: {}", one.scenario, one.reason)),
        );
    }

    /// Replays the input once more, through a build with counters, if any Go code has changed.
    async fn exercise(
        &mut self,
        recordings: &Loaded<Arc<Recording>>,
        after: &Ended,
        viewer: &mut impl Viewer,
    ) -> Result<Option<Exercise>> {
        let ([before, plain], places) = (&self.sides, &self.sides[1].places);
        let (older, newer) = (
            before.choices.origin(places)?,
            plain.choices.origin(places)?,
        );
        let Some((checkout, _)) = newer.sources() else {
            return Ok(Some(Exercise::default()));
        };
        let base = older
            .sources()
            .filter(|(own, _)| *own == checkout)
            .and_then(|(_, commit)| commit)
            .map(str::to_owned);
        let mut counting = plain.clone();
        counting.choices.making = Making::WithCoverage;
        counting.choices.no_build = false;
        let change = Change::of(&counting, base)?;
        let entries: Vec<Entry> = recordings
            .items
            .iter()
            .map(|recording| recording.entry().clone())
            .collect();
        let measured = match (change.has_go_code(), self.coverage) {
            (false, _) => Err("no Go code has changed, so no coverage was measured".to_owned()),
            (true, _) if plain.choices.no_build => {
                Err("WARNING, which changed lines ran was not measured: --no-build".to_owned())
            }
            (true, false) => {
                Err("WARNING, which changed lines ran was not measured: --no-coverage".to_owned())
            }
            (true, true) => replay(&counting, recordings, viewer)
                .await
                .map_err(|problem| {
                    format!(
                        "WARNING, which changed lines ran could not be measured: {}",
                        problem.what
                    )
                }),
        };
        Ok(match measured {
            Ok(ended) => ended.map(|ended| change.exercise(&entries, &ended, places).0),
            Err(note) => {
                let exercise = change.exercise(&entries, after, places).0;
                self.notes.push(note);
                Some(exercise)
            }
        })
    }
}

async fn replay(
    side: &Launcher,
    recordings: &Loaded<Arc<Recording>>,
    viewer: &mut impl Viewer,
) -> Result<Option<Ended>> {
    let progress = viewer.progress();
    viewer.watch(side.replays(recordings, &progress)).await
}

/// The runs' directories, if every one of them can be compared.
fn comparable(runs: &[Judged]) -> Result<Vec<PathBuf>> {
    match runs
        .iter()
        .map(|run| &run.verdict)
        .find(|verdict| verdict.outcome == Outcome::Error)
    {
        Some(broken) => Err(Problem::new(format!(
            "{}: {}",
            broken.scenario,
            broken.reason.as_deref().unwrap_or("it could not be run")
        ))),
        None if runs.is_empty() => Err(Problem::new("there is nothing to compare")),
        None => Ok(runs.iter().map(|run| run.dir.clone()).collect()),
    }
}
