//! Whether each known gap occurred in the last build that could have shown it.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use crate::format::scenario::{GapsAndMappings, KnownGap};
use crate::store::JudgedRun;
use crate::store::history::RunHistoryEntry;
use crate::store::verdict::ObservedGap;

/// Older runs are not read.
const RECENT_RUNS: usize = 2000;

/// How a gap last fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum GapStatus {
    Occurred,
    /// It could have occurred, and did not.
    Fixed,
    #[strum(serialize = "not seen")]
    NotSeen,
    /// The user has declared it fixed, so it excuses nothing.
    Dropped,
}

/// One gap.
#[derive(Clone, Debug, Serialize)]
pub struct GapListEntry {
    pub id: String,
    pub reason: Option<String>,
    /// A scenario that shows it.
    pub scenario: Option<String>,
    /// None for a shipped gap.
    pub file: Option<PathBuf>,
    pub state: GapStatus,
    /// The run that says so, and its build.
    pub run: Option<String>,
    pub beacon: Option<String>,
    /// That is the last build of the user's own that was tested, and it was fresh.
    #[serde(skip)]
    pub is_current: bool,
}

impl GapListEntry {
    /// Whether the user's own, fresh build has shown it fixed.
    pub fn can_be_dropped(&self) -> bool {
        self.state == GapStatus::Fixed && self.is_current
    }
}

/// `history` has the newest run first.
pub fn list_with_status(
    standards: &GapsAndMappings,
    history: &[RunHistoryEntry],
) -> Vec<GapListEntry> {
    let of_beacon = history
        .iter()
        .filter(|run| run.tested.build.is_some())
        .take(RECENT_RUNS);
    let runs: Vec<(&RunHistoryEntry, JudgedRun)> = Vec::from_iter(of_beacon)
        .into_par_iter()
        .filter_map(|run| Some((run, JudgedRun::load(&run.dir).ok()?)))
        .collect();
    let mut sightings: HashMap<&str, Vec<(GapStatus, &RunHistoryEntry, &JudgedRun)>> =
        HashMap::new();
    for (run, judged) in &runs {
        for (state, gaps) in [
            (GapStatus::Occurred, &judged.verdict.known_gaps),
            (GapStatus::Fixed, &judged.verdict.fixed_gaps),
        ] {
            gaps.iter().for_each(|ObservedGap { id, .. }| {
                sightings.entry(id).or_default().push((state, run, judged))
            });
        }
    }
    let is_of_a_ref = |judged: &JudgedRun| {
        judged
            .meta
            .build
            .name
            .as_ref()
            .is_some_and(|name| name.starts_with("git:"))
    };
    let newest = runs
        .iter()
        .find(|(_, judged)| !is_of_a_ref(judged))
        .map(|(run, _)| &run.tested.build);
    let listing = |gap: &KnownGap| {
        let seen = sightings
            .get(gap.id.as_str())
            .map_or(&[][..], Vec::as_slice);
        // The user's own build speaks before a git ref's, and one run that shows a gap outweighs any that do not.
        let last = seen
            .iter()
            .find(|(_, run, _)| Some(&run.tested.build) == newest)
            .or(seen.first());
        let of_that_build = |(_, run, _): &&(GapStatus, &RunHistoryEntry, &JudgedRun)| {
            last.is_some_and(|last| last.1.tested.build == run.tested.build)
        };
        let telling = seen
            .iter()
            .filter(of_that_build)
            .find(|(state, ..)| *state == GapStatus::Occurred)
            .or(last);
        GapListEntry {
            id: gap.id.clone(),
            reason: Some(gap.reason.clone()),
            scenario: Some(gap.scenario_id.clone()),
            file: gap.path.is_absolute().then(|| gap.path.clone()),
            state: telling.map_or(GapStatus::NotSeen, |(state, ..)| *state),
            run: telling.map(|(_, run, _)| run.name.clone()),
            beacon: telling.and_then(|(_, run, _)| run.tested.beacon_build_label()),
            is_current: telling.is_some_and(|(_, run, judged)| {
                Some(&run.tested.build) == newest && judged.meta.build.stale.is_empty()
            }),
        }
    };
    let dropped = |id: &String| GapListEntry {
        id: id.clone(),
        reason: None,
        scenario: None,
        file: None,
        state: GapStatus::Dropped,
        run: None,
        beacon: None,
        is_current: false,
    };
    let mut listings: Vec<GapListEntry> = standards
        .gaps
        .iter()
        .map(listing)
        .chain(standards.fixed_gap_ids.iter().map(dropped))
        .collect();
    listings.sort_by(|a, b| a.id.cmp(&b.id));
    listings
}
