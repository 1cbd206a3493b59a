//! Tells the differences that a change makes from those that timing makes.
//!
//! A difference is confirmed by making one of the runs that show it again, on both sides. It must
//! show in every new run of the changed build, and in none of the base's.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::side::ComparisonSide;
use crate::analysis::diff::{ChangeDirection, ChangeKey, ChangeTopic, RunPairDiff, RunSetDiff};
use crate::base::error::Result;
use crate::engine::jobs::front_link::{FrontLink, JobResult};
use crate::engine::runner::RunIdentity;
use crate::format::scenario::GapsAndMappings;
use crate::store::JudgedRun;

/// How many runs of each side confirm a difference, the first included.
const RUNS_TO_CONFIRM: usize = 3;
/// A regression that shows in some of those runs may be a race. It gets this many, and is confirmed
/// if most of them show it.
const RUNS_TO_CONFIRM_A_RACE: usize = 7;
/// A difference other than a regression is given up after this many tests have failed to confirm it.
const MAX_TESTS_FOR_A_DIFFERENCE: usize = 2;

/// Compares the first runs of each test that both sides made, snapshots aside, and returns the results
/// with every difference that could not be confirmed set aside.
pub async fn confirm_differences(
    sides: &mut [ComparisonSide<'_>; 2],
    gaps_and_mappings: &GapsAndMappings,
    link: &FrontLink,
) -> JobResult<BTreeMap<RunIdentity, RunPairDiff>> {
    let mut first_runs = Vec::new();
    for identity in &sides[0].identities() & &sides[1].identities() {
        let [before, after] = [&sides[0], &sides[1]].map(|side| side.runs_of(&identity));
        if let ([before, ..], [after, ..]) = (before.as_slice(), after.as_slice())
            && !identity.is_snapshot()
        {
            first_runs.push((identity, *before, *after));
        }
    }
    let pairs = first_runs
        .into_par_iter()
        .map(|(identity, before, after)| {
            Ok((identity, compare_runs(before, after, gaps_and_mappings)?))
        })
        .collect::<Result<_>>()?;

    let mut progress = ConfirmationProgress {
        pairs,
        confirmed: BTreeSet::new(),
        failed_tries: BTreeMap::new(),
        repeated: BTreeSet::new(),
    };
    loop {
        let mut tests = progress.choose_tests(&sides[1]);
        if tests.is_empty() {
            return Ok(progress.into_confirmed_pairs());
        }
        // The base goes first, because its runs may be cached and may explain the differences.
        link.progress()
            .report_line("repeating the runs that differ, to rule out chance");
        sides[0].make_runs(&tests, RUNS_TO_CONFIRM, link).await?;
        for test in &tests {
            progress.add_noise(&RepeatedRuns::compare(sides, test, gaps_and_mappings)?);
        }
        tests.retain(|test| progress.has_open_differences(test));
        sides[1].make_runs(&tests, RUNS_TO_CONFIRM, link).await?;

        let mut racing_tests = BTreeSet::new();
        for test in tests {
            let repeats = RepeatedRuns::compare(sides, &test, gaps_and_mappings)?;
            if repeats.may_show_race() {
                racing_tests.insert(test);
            } else {
                progress.add_repeats(test, &repeats);
            }
        }
        for side in &mut *sides {
            side.make_runs(&racing_tests, RUNS_TO_CONFIRM_A_RACE, link)
                .await?;
        }
        for test in racing_tests {
            let repeats = RepeatedRuns::compare(sides, &test, gaps_and_mappings)?;
            progress.add_repeats(test, &repeats);
        }
    }
}

fn compare_runs(
    before: &JudgedRun,
    after: &JudgedRun,
    gaps_and_mappings: &GapsAndMappings,
) -> Result<RunPairDiff> {
    RunSetDiff::of_one_pair(&before.dir, &after.dir, gaps_and_mappings)
}

/// How all the runs of one test differ from the first run of the base.
struct RepeatedRuns {
    /// The differences of each run of the changed build.
    of_changed_build: Vec<BTreeSet<ChangeKey>>,
    /// The differences that the base's other runs show too.
    noise: BTreeSet<ChangeKey>,
}

impl RepeatedRuns {
    fn compare(
        sides: &[ComparisonSide<'_>; 2],
        test: &RunIdentity,
        gaps_and_mappings: &GapsAndMappings,
    ) -> Result<Self> {
        let [mut base_runs, mut changed_runs] =
            [&sides[0], &sides[1]].map(|side| side.runs_of(test));
        base_runs.retain(|run| run.verdict.outcome.is_conclusive());
        changed_runs.retain(|run| run.verdict.outcome.is_conclusive());
        let mut repeats = Self {
            of_changed_build: Vec::new(),
            noise: BTreeSet::new(),
        };
        let Some((first, other_base_runs)) = base_runs.split_first() else {
            return Ok(repeats);
        };

        let differences_of = |run: &&JudgedRun| -> Result<BTreeSet<ChangeKey>> {
            let pair = compare_runs(first, run, gaps_and_mappings)?;
            Ok(pair.changes.into_iter().map(|change| change.key).collect())
        };
        repeats.of_changed_build = changed_runs
            .par_iter()
            .map(differences_of)
            .collect::<Result<_>>()?;
        let noise: Vec<_> = other_base_runs
            .par_iter()
            .map(differences_of)
            .collect::<Result<_>>()?;
        repeats.noise = noise.into_iter().flatten().collect();
        Ok(repeats)
    }

    /// Returns how many runs of the changed build show a difference. A fault may show in another way
    /// each time, so any regression counts for a regression.
    fn count_showing(&self, key: &ChangeKey) -> usize {
        if self.noise.contains(key) {
            return 0;
        }
        let is_real_regression = |other: &ChangeKey| {
            other.direction == ChangeDirection::Regression && !self.noise.contains(other)
        };
        let is_steady = |other: &ChangeKey| {
            self.of_changed_build
                .iter()
                .all(|keys| keys.contains(other))
        };
        let shows_it = |keys: &&BTreeSet<ChangeKey>| {
            keys.contains(key)
                || (is_real_regression(key)
                    && keys
                        .iter()
                        .any(|other| is_real_regression(other) && !is_steady(other)))
        };
        self.of_changed_build.iter().filter(shows_it).count()
    }

    fn confirms(&self, key: &ChangeKey) -> bool {
        let run_count = self.of_changed_build.len();
        let is_likely_race =
            key.direction == ChangeDirection::Regression && run_count >= RUNS_TO_CONFIRM_A_RACE;
        let needed_count = if is_likely_race {
            run_count.div_ceil(2)
        } else {
            run_count
        };
        self.count_showing(key) >= needed_count.max(1)
    }

    /// Whether a regression of the first run has shown again, but not every time.
    fn may_show_race(&self) -> bool {
        let mut keys = self.of_changed_build.first().into_iter().flatten();
        keys.any(|key| {
            key.direction == ChangeDirection::Regression
                && self.count_showing(key) > 1
                && !self.confirms(key)
        })
    }
}

/// Which differences have been confirmed so far.
struct ConfirmationProgress {
    pairs: BTreeMap<RunIdentity, RunPairDiff>,
    confirmed: BTreeSet<ChangeKey>,
    failed_tries: BTreeMap<ChangeKey, usize>,
    /// The tests that have been made again.
    repeated: BTreeSet<RunIdentity>,
}

impl ConfirmationProgress {
    /// A run that cannot be judged has been tried again already.
    fn is_confirmed(&self, key: &ChangeKey, pair: &RunPairDiff) -> bool {
        self.confirmed.contains(key) || (key.topic == ChangeTopic::Outcome && !pair.is_conclusive())
    }

    fn open_differences<'p>(&self, pair: &'p RunPairDiff) -> BTreeSet<&'p ChangeKey> {
        let mut keys: BTreeSet<&ChangeKey> =
            pair.changes.iter().map(|change| &change.key).collect();
        keys.retain(|key| {
            let is_given_up = key.direction != ChangeDirection::Regression
                && self.failed_tries.get(*key) >= Some(&MAX_TESTS_FOR_A_DIFFERENCE);
            !self.is_confirmed(key, pair) && !is_given_up
        });
        keys
    }

    /// Returns a few quick tests that together show every difference that is still open.
    fn choose_tests(&self, changed_side: &ComparisonSide<'_>) -> BTreeSet<RunIdentity> {
        let mut open_by_test = BTreeMap::new();
        for (test, pair) in self
            .pairs
            .iter()
            .filter(|(test, _)| !self.repeated.contains(*test))
        {
            open_by_test.insert(test, self.open_differences(pair));
        }
        let milliseconds_of = |test: &RunIdentity| {
            let runs = changed_side.runs_of(test);
            runs.first()
                .and_then(|run| run.meta.run.duration_ms)
                .unwrap_or(0)
        };

        let mut chosen = BTreeSet::new();
        loop {
            open_by_test.retain(|_, keys| !keys.is_empty());
            let best = open_by_test
                .iter()
                .min_by_key(|(test, keys)| milliseconds_of(test) / keys.len() as u64);
            let Some((&test, shown_keys)) = best.map(|(test, keys)| (test, keys.clone())) else {
                return chosen;
            };
            chosen.insert(test.clone());
            for keys in open_by_test.values_mut() {
                keys.retain(|key| !shown_keys.contains(key));
            }
        }
    }

    fn has_open_differences(&self, test: &RunIdentity) -> bool {
        self.pairs
            .get(test)
            .is_some_and(|pair| !self.open_differences(pair).is_empty())
    }

    /// Gives up the behaviour changes that the base shows by itself. A fault that it has at times in
    /// one test may still be new in another.
    fn add_noise(&mut self, repeats: &RepeatedRuns) {
        for key in repeats
            .noise
            .iter()
            .filter(|key| key.direction == ChangeDirection::Neutral)
        {
            self.failed_tries
                .insert(key.clone(), MAX_TESTS_FOR_A_DIFFERENCE);
        }
    }

    fn add_repeats(&mut self, test: RunIdentity, repeats: &RepeatedRuns) {
        if let Some(pair) = self.pairs.get_mut(&test) {
            for change in pair
                .changes
                .extract_if(.., |change| !repeats.confirms(&change.key))
            {
                *self.failed_tries.entry(change.key.clone()).or_default() += 1;
                pair.unconfirmed.push(change);
            }
            self.confirmed
                .extend(pair.changes.iter().map(|change| change.key.clone()));
        }
        self.repeated.insert(test);
    }

    fn into_confirmed_pairs(mut self) -> BTreeMap<RunIdentity, RunPairDiff> {
        let mut pairs = std::mem::take(&mut self.pairs);
        for pair in pairs.values_mut() {
            let changes = std::mem::take(&mut pair.changes).into_iter();
            let (confirmed, unconfirmed): (Vec<_>, Vec<_>) =
                changes.partition(|change| self.is_confirmed(&change.key, pair));
            pair.changes = confirmed;
            pair.unconfirmed.extend(unconfirmed);
        }
        pairs
    }
}
