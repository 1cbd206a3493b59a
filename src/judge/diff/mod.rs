//! What changed between two runs, or two sets of runs.

mod calls;
mod events;
mod profile;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use self::profile::Profile;
use super::Outcome;
use crate::problem::{Problem, Result};
use crate::store::history::Tested;

/// In the order shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Regression,
    Improvement,
    Neutral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Outcome,
    Gap,
    Rule,
    Reclassified,
    Action,
    Harness,
    Field,
    Call,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub direction: Direction,
    pub topic: Topic,
    pub subject: String,
    pub before: String,
    pub after: String,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = if self.subject.is_empty() { String::new() } else { format!(" {}", self.subject) };
        write!(f, "{}{subject}: {} → {}", self.topic, self.before, self.after)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Side {
    pub dir: String,
    pub outcome: Outcome,
    pub tested: Tested,
    pub actions: BTreeMap<String, u64>,
}

/// Two runs of one scenario.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RunDiff {
    pub scenario: String,
    pub before: Side,
    pub after: Side,
    /// Regressions first.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diff {
    /// Those with regressions first.
    pub scenarios: Vec<RunDiff>,
    /// Scenarios that only one side ran.
    pub only_before: BTreeSet<String>,
    pub only_after: BTreeSet<String>,
}

impl RunDiff {
    pub fn count(&self, direction: Direction) -> usize {
        self.changes.iter().filter(|change| change.direction == direction).count()
    }
}

impl Diff {
    /// Pairs the runs by scenario. Of repeats, the one with the worst outcome stands for all.
    pub fn between(before: &[PathBuf], after: &[PathBuf]) -> Result<Self> {
        let read = |paths: &[PathBuf]| paths.par_iter().map(|path| Profile::read(path)).collect::<Result<Vec<_>>>();
        let (before, after) = (read(before)?, read(after)?);
        let (old, new) = (group(&before, &after), group(&after, &before));
        let pairs = old.iter().filter_map(|(key, old)| Some(Changes::between(old, new.get(key)?)));
        let mut scenarios: Vec<RunDiff> = pairs.collect();
        scenarios.sort_by_key(|one| one.count(Direction::Regression) == 0);
        let alone = |side: &BTreeMap<Key<'_>, &Profile>| {
            let ids = side.keys().map(|key| key.0).filter(|id| scenarios.iter().all(|one| one.scenario != *id));
            ids.map(str::to_owned).collect::<BTreeSet<String>>()
        };
        let (only_before, only_after) = (alone(&old), alone(&new));
        if scenarios.is_empty() {
            let list = |ids: &BTreeSet<String>| {
                if ids.is_empty() { "nothing".to_owned() } else { Vec::from_iter(ids.iter().cloned()).join(", ") }
            };
            let what = format!(
                "the two sides share no scenario: one has {}, the other {}",
                list(&only_before),
                list(&only_after)
            );
            return Err(Problem::new(what).fix("compare runs of the same scenario"));
        }
        Ok(Self { scenarios, only_before, only_after })
    }

    pub fn count(&self, direction: Direction) -> usize {
        self.scenarios.iter().map(|one| one.count(direction)).sum()
    }
}

/// The scenario, and what tells its runs apart where both sides have it: the run replayed, or Claude's version.
type Key<'a> = (&'a str, Option<&'a String>);

fn group<'a>(side: &'a [Profile], other: &[Profile]) -> BTreeMap<Key<'a>, &'a Profile> {
    let mut chosen: BTreeMap<Key<'a>, &Profile> = BTreeMap::new();
    for profile in side {
        let meta = &profile.meta;
        let shared = |value: &'a Option<String>, of: fn(&Profile) -> &Option<String>| {
            let values = |runs: &[Profile]| -> BTreeSet<Option<String>> {
                runs.iter().filter(|run| run.meta.scenario == meta.scenario).map(|run| of(run).clone()).collect()
            };
            value.as_ref().filter(|_| values(side) == values(other))
        };
        let variant = shared(&meta.replay_of, |run| &run.meta.replay_of)
            .or_else(|| shared(&meta.claude_version, |run| &run.meta.claude_version));
        let best = chosen.entry((meta.scenario.as_deref().unwrap_or_default(), variant)).or_insert(profile);
        if (profile.outcome, meta.started_at) > (best.outcome, best.meta.started_at) {
            *best = profile;
        }
    }
    chosen
}

/// Collects the changes between two runs.
struct Changes<'a> {
    before: &'a Profile,
    after: &'a Profile,
    list: Vec<Change>,
}

impl<'a> Changes<'a> {
    fn between(before: &'a Profile, after: &'a Profile) -> RunDiff {
        let mut changes = Self { before, after, list: Vec::new() };
        changes.outcome();
        changes.gaps_and_rules();
        changes.events();
        changes.calls();
        changes.list.sort_by_key(|change| (change.direction, change.topic));
        let side = |run: &Profile| Side {
            dir: run.dir.display().to_string(),
            outcome: run.outcome,
            tested: Tested::of(&run.meta),
            actions: run.actions.clone(),
        };
        RunDiff {
            scenario: before.meta.scenario.clone().unwrap_or_default(),
            before: side(before),
            after: side(after),
            changes: changes.list,
        }
    }

    /// An agent that did nothing leaves events out, and that is neither a loss nor, next time, a gain.
    fn add(&mut self, direction: Direction, topic: Topic, subject: impl Into<String>, [before, after]: [String; 2]) {
        let telling = match direction {
            _ if topic == Topic::Outcome => true,
            Direction::Regression => self.after.is_conclusive(),
            _ => self.before.is_conclusive(),
        };
        let direction = if telling { direction } else { Direction::Neutral };
        self.list.push(Change { direction, topic, subject: subject.into(), before, after });
    }

    fn outcome(&mut self) {
        let outcomes = [self.before.outcome, self.after.outcome];
        let direction = match outcomes {
            [before, after] if before == after => return,
            [_, Outcome::Fail | Outcome::Error] => Direction::Regression,
            [Outcome::Fail, Outcome::Pass] => Direction::Improvement,
            _ => Direction::Neutral,
        };
        self.add(direction, Topic::Outcome, "", outcomes.map(|outcome| outcome.to_string()));
    }

    fn gaps_and_rules(&mut self) {
        let (before, after) = (self.before, self.after);
        let words = |pair: [&str; 2]| pair.map(str::to_owned);
        if let (Some(old), Some(new)) = (&before.verdict, &after.verdict) {
            for gap in new.fixed_gaps.iter().filter(|gap| old.known_gaps.iter().any(|known| known.id == gap.id)) {
                self.add(Direction::Improvement, Topic::Gap, &gap.id, words(["occurred", "fixed"]));
            }
            for gap in new.known_gaps.iter().filter(|gap| old.fixed_gaps.iter().any(|fixed| fixed.id == gap.id)) {
                self.add(Direction::Regression, Topic::Gap, &gap.id, words(["fixed", "occurred"]));
            }
        }
        if let (Some(old), Some(new)) = (&before.rules_fired, &after.rules_fired) {
            for rule in old.iter().filter(|rule| !new.contains(rule)) {
                self.add(Direction::Regression, Topic::Rule, rule, words(["fired", "silent"]));
            }
            for rule in new.iter().filter(|rule| !old.contains(rule)) {
                self.add(Direction::Improvement, Topic::Rule, rule, words(["silent", "fired"]));
            }
        }
    }
}
