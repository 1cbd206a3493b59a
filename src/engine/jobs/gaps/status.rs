//! Works out from saved runs whether each known gap still occurs. A gap is a known fault of Beacon
//! or of an agent, which is excused and so does not fail a run.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use crate::format::scenario::{GapsAndMappings, KnownGap};
use crate::store::JudgedRun;
use crate::store::history::RunHistoryEntry;

/// How many of the newest runs are read.
const MAX_RUNS_READ: usize = 2000;

/// Whether a gap occurred with the last build of Beacon that was tested for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum GapStatus {
    Occurred,
    /// The gap could have occurred, and did not.
    Fixed,
    /// No recent run could have shown the gap.
    #[strum(serialize = "not seen")]
    NotSeen,
    /// The user has declared the gap fixed, so it excuses nothing.
    Dropped,
}

/// One row of the list of gaps.
#[derive(Clone, Debug, Serialize)]
pub struct GapListEntry {
    pub id: String,
    /// The gap's description of the fault, or `None` for a dropped gap.
    pub reason: Option<String>,
    /// The id of a scenario that shows the gap, or `None` for a dropped gap.
    pub scenario: Option<String>,
    /// The user's file for the gap, or `None` for a shipped or dropped gap.
    pub file: Option<PathBuf>,
    pub state: GapStatus,
    /// The name of the run that `state` comes from, or `None` if it comes from no run.
    pub run: Option<String>,
    /// The label of the Beacon build that this run tested.
    pub beacon: Option<String>,
    /// Whether this run tested the user's latest build, and that build was up to date with its
    /// sources.
    #[serde(skip)]
    pub is_current: bool,
}

impl GapListEntry {
    /// Whether the user's latest build was up to date, and has shown that the gap is fixed.
    pub fn can_be_dropped(&self) -> bool {
        self.state == GapStatus::Fixed && self.is_current
    }

    /// Returns an entry with no details.
    fn new(id: &str, state: GapStatus) -> Self {
        Self {
            id: id.to_owned(),
            reason: None,
            scenario: None,
            file: None,
            state,
            run: None,
            beacon: None,
            is_current: false,
        }
    }
}

/// A run from the history, together with its saved verdict.
struct LoadedHistoryRun<'a> {
    entry: &'a RunHistoryEntry,
    judged: JudgedRun,
}

impl LoadedHistoryRun<'_> {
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
}

/// What one run showed about one gap.
struct GapSighting<'a> {
    /// Either [`GapStatus::Occurred`] or [`GapStatus::Fixed`].
    status: GapStatus,
    run: &'a LoadedHistoryRun<'a>,
}

/// Returns every gap with its status, including dropped gaps, sorted by id. `history` must have the
/// newest run first.
pub fn list_with_status(
    gaps_and_mappings: &GapsAndMappings,
    history: &[RunHistoryEntry],
) -> Vec<GapListEntry> {
    let runs = load_recent_beacon_runs(history);
    let sightings_by_gap = collect_sightings(&runs);
    let latest_user_run = runs.iter().find(|run| !run.is_of_git_ref());

    let mut entries = Vec::new();
    for gap in &gaps_and_mappings.gaps {
        let sightings = sightings_by_gap.get(gap.id.as_str());
        let sightings = sightings.map(Vec::as_slice).unwrap_or_default();
        entries.push(describe_gap(gap, sightings, latest_user_run));
    }
    for id in &gaps_and_mappings.fixed_gap_ids {
        entries.push(GapListEntry::new(id, GapStatus::Dropped));
    }
    entries.sort_by(|left, right| left.id.cmp(&right.id));
    entries
}

/// Loads the newest runs that tested a build of Beacon, leaving out any that cannot be read.
fn load_recent_beacon_runs(history: &[RunHistoryEntry]) -> Vec<LoadedHistoryRun<'_>> {
    let recent_entries: Vec<&RunHistoryEntry> = history
        .iter()
        .filter(|entry| entry.tested.build.is_some())
        .take(MAX_RUNS_READ)
        .collect();
    recent_entries
        .into_par_iter()
        .filter_map(|entry| {
            let judged = JudgedRun::load(&entry.dir).ok()?;
            Some(LoadedHistoryRun { entry, judged })
        })
        .collect()
}

/// Returns the sightings of each gap by its id, in the order of `runs`.
fn collect_sightings<'a>(
    runs: &'a [LoadedHistoryRun<'a>],
) -> HashMap<&'a str, Vec<GapSighting<'a>>> {
    let mut sightings_by_gap: HashMap<&str, Vec<GapSighting<'_>>> = HashMap::new();
    for run in runs {
        let verdict = &run.judged.verdict;
        for (status, gaps) in [
            (GapStatus::Occurred, &verdict.known_gaps),
            (GapStatus::Fixed, &verdict.fixed_gaps),
        ] {
            for gap in gaps {
                let sightings = sightings_by_gap.entry(&gap.id).or_default();
                sightings.push(GapSighting { status, run });
            }
        }
    }
    sightings_by_gap
}

/// Returns the entry for a gap, given its `sightings` with the newest first. `latest_user_run` is
/// the newest run whose build was not made from a git ref.
fn describe_gap(
    gap: &KnownGap,
    sightings: &[GapSighting<'_>],
    latest_user_run: Option<&LoadedHistoryRun<'_>>,
) -> GapListEntry {
    let mut entry = GapListEntry::new(&gap.id, GapStatus::NotSeen);
    entry.reason = Some(gap.reason.clone());
    entry.scenario = Some(gap.scenario_id.clone());
    // A shipped gap has a relative path, and no file that the user could open.
    if gap.path.is_absolute() {
        entry.file = Some(gap.path.clone());
    }

    // The user's latest build takes precedence over a git ref that was tested after it.
    let is_of_latest_build = |sighting: &GapSighting<'_>| {
        latest_user_run.is_some_and(|latest_run| sighting.run.has_same_build(latest_run))
    };
    let preferred = sightings
        .iter()
        .find(|sighting| is_of_latest_build(sighting));
    let Some(preferred) = preferred.or(sightings.first()) else {
        return entry;
    };

    // One run in which the gap occurred outweighs all runs of the same build in which it did not.
    let occurrence = sightings.iter().find(|sighting| {
        sighting.status == GapStatus::Occurred && sighting.run.has_same_build(preferred.run)
    });
    let deciding = occurrence.unwrap_or(preferred);

    let run = deciding.run;
    entry.state = deciding.status;
    entry.run = Some(run.entry.name.clone());
    entry.beacon = run.entry.tested.beacon_build_label();
    // `build.stale` lists the reasons to think that the binaries were older than their sources.
    entry.is_current = is_of_latest_build(deciding) && run.judged.meta.build.stale.is_empty();
    entry
}
