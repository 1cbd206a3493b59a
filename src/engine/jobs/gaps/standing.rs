//! Whether each known gap occurred in the last build that could have shown it.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use crate::format::scenario::{Gap, Standards};
use crate::store::Judged;
use crate::store::history::Listed;
use crate::store::verdict::GapSeen;

/// Older runs are not read.
const RECENT_RUNS: usize = 2000;

/// How a gap last fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum State {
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
pub struct Listing {
    pub id: String,
    pub reason: Option<String>,
    /// A scenario that shows it.
    pub scenario: Option<String>,
    /// None for a shipped gap.
    pub file: Option<PathBuf>,
    pub state: State,
    /// The run that says so, and its build.
    pub run: Option<String>,
    pub beacon: Option<String>,
    /// That is the last build of the user's own that was tested, and it was fresh.
    #[serde(skip)]
    pub is_current: bool,
}

impl Listing {
    /// Whether the user's own, fresh build has shown it fixed.
    pub fn can_be_dropped(&self) -> bool {
        self.state == State::Fixed && self.is_current
    }
}

/// `history` has the newest run first.
pub fn standings(standards: &Standards, history: &[Listed]) -> Vec<Listing> {
    let of_beacon = history
        .iter()
        .filter(|run| run.tested.build.is_some())
        .take(RECENT_RUNS);
    let runs: Vec<(&Listed, Judged)> = Vec::from_iter(of_beacon)
        .into_par_iter()
        .filter_map(|run| Some((run, Judged::saved(&run.dir).ok()?)))
        .collect();
    let mut sightings: HashMap<&str, Vec<(State, &Listed, &Judged)>> = HashMap::new();
    for (run, judged) in &runs {
        for (state, gaps) in [
            (State::Occurred, &judged.verdict.known_gaps),
            (State::Fixed, &judged.verdict.fixed_gaps),
        ] {
            gaps.iter().for_each(|GapSeen { id, .. }| {
                sightings.entry(id).or_default().push((state, run, judged))
            });
        }
    }
    let is_of_a_ref = |judged: &Judged| {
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
    let listing = |gap: &Gap| {
        let seen = sightings
            .get(gap.id.as_str())
            .map_or(&[][..], Vec::as_slice);
        // The user's own build speaks before a git ref's, and one run that shows a gap outweighs any that do not.
        let last = seen
            .iter()
            .find(|(_, run, _)| Some(&run.tested.build) == newest)
            .or(seen.first());
        let of_that_build = |(_, run, _): &&(State, &Listed, &Judged)| {
            last.is_some_and(|last| last.1.tested.build == run.tested.build)
        };
        let telling = seen
            .iter()
            .filter(of_that_build)
            .find(|(state, ..)| *state == State::Occurred)
            .or(last);
        Listing {
            id: gap.id.clone(),
            reason: Some(gap.reason.clone()),
            scenario: Some(gap.scenario.clone()),
            file: gap.path.is_absolute().then(|| gap.path.clone()),
            state: telling.map_or(State::NotSeen, |(state, ..)| *state),
            run: telling.map(|(_, run, _)| run.name.clone()),
            beacon: telling.and_then(|(_, run, _)| run.tested.beacon_build()),
            is_current: telling.is_some_and(|(_, run, judged)| {
                Some(&run.tested.build) == newest && judged.meta.build.stale.is_empty()
            }),
        }
    };
    let dropped = |id: &String| Listing {
        id: id.clone(),
        reason: None,
        scenario: None,
        file: None,
        state: State::Dropped,
        run: None,
        beacon: None,
        is_current: false,
    };
    let mut listings: Vec<Listing> = standards
        .gaps
        .iter()
        .map(listing)
        .chain(standards.fixed.iter().map(dropped))
        .collect();
    listings.sort_by(|a, b| a.id.cmp(&b.id));
    listings
}
