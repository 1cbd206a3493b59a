//! Reads from saved runs, including the sessions of `rules`, whether each known gap still occurs.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use rayon::prelude::*;

use super::status::GapStatus;
use crate::base::error::Result;
use crate::engine::jobs::rules::RULES_COMMAND;
use crate::format::scenario::{KnownGap, without_shipped_suffix};
use crate::store::JudgedRun;
use crate::store::fixture_gaps::FixtureGaps;
use crate::store::history::{self, RunHistoryEntry};

/// How many of the newest runs are read.
const MAX_RUNS_READ: usize = 2000;

/// A saved run that tested a build of Beacon.
pub(super) struct BeaconRun {
    pub entry: RunHistoryEntry,
    pub judged: JudgedRun,
    /// Empty unless the run is a session of `rules`.
    pub fixture_gaps: FixtureGaps,
}

impl BeaconRun {
    fn load(entry: RunHistoryEntry) -> Option<Self> {
        Some(Self {
            judged: JudgedRun::load(&entry.dir).ok()?,
            fixture_gaps: FixtureGaps::load(&entry.dir).ok()?,
            entry,
        })
    }

    /// Whether both runs tested the same Beacon. `tested.build` is a hash of its binaries and
    /// threat rules, so it also tells apart two builds from one commit.
    fn has_same_build(&self, other: &Self) -> bool {
        self.entry.tested.build == other.entry.tested.build
    }

    /// Whether Beacon was built from a git ref, as for `bisect` or `compare`.
    fn is_of_git_ref(&self) -> bool {
        let build_name = self.judged.meta.build.name.as_deref();
        build_name.is_some_and(|name| name.starts_with("git:"))
    }

    fn occurred_gap_ids(&self) -> BTreeSet<&String> {
        let mut ids = BTreeSet::new();
        ids.extend(self.judged.verdict.known_gaps.iter().map(|gap| &gap.id));
        ids.extend(self.fixture_gaps.occurrences.iter().map(|seen| &seen.gap));
        ids
    }

    fn fixed_gap_ids(&self) -> BTreeSet<&String> {
        let mut ids = BTreeSet::from_iter(&self.fixture_gaps.fixed_gaps);
        ids.extend(self.judged.verdict.fixed_gaps.iter().map(|gap| &gap.id));
        ids
    }

    /// Whether the run is of the scenario that the gap names as showing it.
    fn is_example_for(&self, gap: &KnownGap) -> bool {
        without_shipped_suffix(&self.entry.scenario) == gap.scenario_id
    }
}

/// What one run showed about one gap.
#[derive(Clone, Copy)]
pub(super) struct GapSighting<'a> {
    /// Either [`GapStatus::Occurred`] or [`GapStatus::Fixed`].
    pub status: GapStatus,
    pub run: &'a BeaconRun,
}

/// The newest saved runs that tested a build of Beacon, and what they showed about each gap.
#[derive(Default)]
pub(super) struct GapHistory {
    /// The newest run is first.
    runs: Vec<BeaconRun>,
    /// For each gap's id, what the runs at these positions showed.
    sightings: HashMap<String, Vec<(usize, GapStatus)>>,
}

impl GapHistory {
    /// Reads the runs in `runs_dir` and the sessions of `rules`, except any that are damaged.
    pub fn load(runs_dir: &Path) -> Result<Self> {
        let mut entries = history::list_runs(runs_dir)?;
        entries.extend(history::list_runs(&runs_dir.join(RULES_COMMAND))?);
        entries.retain(|entry| entry.tested.build.is_some());
        entries.sort_by_key(|entry| Reverse(entry.started));
        entries.truncate(MAX_RUNS_READ);
        let runs: Vec<BeaconRun> = entries
            .into_par_iter()
            .filter_map(BeaconRun::load)
            .collect();

        let mut sightings: HashMap<String, Vec<(usize, GapStatus)>> = HashMap::new();
        for (position, run) in runs.iter().enumerate() {
            for (status, ids) in [
                (GapStatus::Occurred, run.occurred_gap_ids()),
                (GapStatus::Fixed, run.fixed_gap_ids()),
            ] {
                for id in ids {
                    let gap_sightings = sightings.entry(id.clone()).or_default();
                    gap_sightings.push((position, status));
                }
            }
        }
        Ok(Self { runs, sightings })
    }

    /// Returns the sightings of a gap with one build, the newest first. That is the user's latest
    /// build if it was tested for the gap, even if a git ref was tested after it.
    pub fn sightings_of(&self, gap: &KnownGap) -> Vec<GapSighting<'_>> {
        let mut sightings = Vec::new();
        for &(position, status) in self.sightings.get(&gap.id).into_iter().flatten() {
            let run = &self.runs[position];
            sightings.push(GapSighting { status, run });
        }

        let of_latest_build = sightings
            .iter()
            .find(|sighting| self.is_of_latest_build(sighting.run));
        if let Some(&preferred) = of_latest_build.or(sightings.first()) {
            sightings.retain(|sighting| sighting.run.has_same_build(preferred.run));
        }
        sightings
    }

    /// Returns the sighting that decides a gap's status. One run in which the gap occurred outweighs
    /// all runs of the same build in which it did not.
    pub fn deciding_sighting(&self, gap: &KnownGap) -> Option<GapSighting<'_>> {
        self.sightings_of(gap).into_iter().min_by_key(|sighting| {
            let is_fixed = sighting.status == GapStatus::Fixed;
            // The run that is simplest to repeat makes the best example.
            let run = sighting.run;
            (is_fixed, !run.is_example_for(gap), run.entry.tested.via)
        })
    }

    /// Whether the run tested the newest build that was not made from a git ref.
    pub fn is_of_latest_build(&self, run: &BeaconRun) -> bool {
        let latest_user_run = self.runs.iter().find(|run| !run.is_of_git_ref());
        latest_user_run.is_some_and(|latest_run| run.has_same_build(latest_run))
    }
}
