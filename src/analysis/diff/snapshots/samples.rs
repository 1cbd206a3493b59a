//! Collects the runs of each case of a snapshot on two builds, and finds the steps that differ.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use regex::Regex;

use super::lines::{ResultLine, result_lines};
use super::noise::{LineDifference, StepNoise};
use crate::analysis::diff::ChangeDirection;
use crate::analysis::judge::{NoiseMask, StepFault, StepFaultFinder};
use crate::base::error::{Result, UserError};
use crate::format::scenario::snapshot::{
    RecordedCase, SnapshotCase, StepEnding, StepResult, VERSION_CASE,
};
use crate::store::{RunEvidence, SavedRun};

/// Returns the cases that a run recorded. Fails if its file is damaged.
pub fn read_snapshot(run: &SavedRun) -> Result<Vec<RecordedCase>> {
    let evidence = RunEvidence::read(run)?;
    if let Some(damage) = evidence.coverage.snapshot.damage() {
        return Err(UserError::new(damage).with_context(run.path.display()));
    }
    Ok(evidence
        .snapshot
        .iter()
        .map(|(_, case)| case.clone())
        .collect())
}

/// One of the two builds.
#[derive(Clone, Copy, Debug)]
pub enum SnapshotSide {
    Base,
    Changed,
}

/// One case, with the results of each of its runs on the base and on the changed build.
struct CaseSamples {
    case: SnapshotCase,
    runs: [Vec<Vec<StepResult>>; 2],
}

impl CaseSamples {
    /// Returns the result of one step in each run of one side.
    fn results_of(&self, side: usize, index: usize) -> Vec<&StepResult> {
        let runs = self.runs[side].iter();
        runs.filter_map(|results| results.get(index)).collect()
    }
}

/// How one step differs.
#[derive(Clone, Debug)]
pub struct StepDifference {
    pub case: SnapshotCase,
    pub step_index: usize,
    /// What makes it a regression or an improvement, in words. `None` for a behaviour change.
    pub(super) verdict: Option<(ChangeDirection, String)>,
    pub(super) lines: LineDifference,
}

/// The runs of one snapshot scenario on both builds.
pub struct SnapshotSamples {
    /// The scenario's `never_logged` values.
    secrets: Vec<String>,
    /// The masks for a comparison with a single run of the base, which shows no noise.
    fixed_masks: Option<[NoiseMask; 2]>,
    cases: BTreeMap<String, CaseSamples>,
}

/// What all the steps of one comparison share.
struct StepComparer<'a> {
    faults: StepFaultFinder,
    version_words: Option<Regex>,
    fixed_masks: Option<&'a [NoiseMask; 2]>,
}

impl SnapshotSamples {
    pub fn new(secrets: Vec<String>, fixed_masks: Option<[NoiseMask; 2]>) -> Self {
        Self {
            secrets,
            fixed_masks,
            cases: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, side: SnapshotSide, recorded_cases: Vec<RecordedCase>) {
        for RecordedCase { case, results } in recorded_cases {
            let samples = self
                .cases
                .entry(case.identity())
                .or_insert_with(|| CaseSamples {
                    case,
                    runs: Default::default(),
                });
            samples.runs[side as usize].push(results);
        }
    }

    /// Returns the cases that have fewer runs on one side than `wanted` says.
    pub fn cases_with_too_few_runs(&self, side: SnapshotSide, wanted: usize) -> Vec<SnapshotCase> {
        let cases = self.cases.values();
        let lacking = cases.filter(|samples| samples.runs[side as usize].len() < wanted);
        lacking.map(|samples| samples.case.clone()).collect()
    }

    /// Returns each step that differs in every run of the changed build from every run of the base.
    pub fn find_differences(&self) -> Result<Vec<StepDifference>> {
        let comparer = self.comparer()?;
        let steps: Vec<(&CaseSamples, usize)> = self
            .cases
            .values()
            .flat_map(|samples| (0..samples.case.steps.len()).map(move |index| (samples, index)))
            .collect();
        let mut differences: Vec<StepDifference> = steps
            .par_iter()
            .filter_map(|(samples, index)| comparer.compare(samples, *index))
            .collect();

        // A line that comes and goes in one case of a command is noise in its other cases too.
        let names: BTreeSet<&String> = differences.iter().map(|found| &found.case.name).collect();
        let occasional_lines: BTreeSet<(&String, ResultLine)> = steps
            .par_iter()
            .filter(|(samples, _)| names.contains(&samples.case.name))
            .flat_map_iter(|&(samples, index)| {
                let lines = comparer.occasional_lines(samples, index).into_iter();
                lines.map(move |line| (&samples.case.name, line))
            })
            .collect();
        differences.retain_mut(|found| {
            for lines in &mut found.lines {
                lines.retain(|line| !occasional_lines.contains(&(&found.case.name, line.clone())));
            }
            found.verdict.is_some() || found.lines.iter().any(|lines| !lines.is_empty())
        });
        Ok(differences)
    }

    /// Returns a line for each kind of fault that some step has on both sides.
    pub fn inherited_faults(&self) -> Result<BTreeSet<String>> {
        let comparer = self.comparer()?;
        let mut inherited = BTreeSet::new();
        for samples in self.cases.values() {
            for index in 0..samples.case.steps.len() {
                let [before, after] = [0, 1].map(|side| comparer.faults_of(samples, side, index));
                for fault in before.in_some_run.intersection(&after.in_some_run) {
                    inherited.insert(format!("{} {fault}", samples.case.name));
                }
            }
        }
        Ok(inherited)
    }

    fn comparer(&self) -> Result<StepComparer<'_>> {
        let cases = self.cases.values().map(|samples| &samples.case);
        Ok(StepComparer {
            faults: StepFaultFinder::new(&self.secrets, cases)?,
            version_words: self.version_words(),
            fixed_masks: self.fixed_masks.as_ref(),
        })
    }

    /// Returns a pattern for the words in which the two builds' versions differ, such as a commit and a
    /// date. Runs of one build cannot show those.
    fn version_words(&self) -> Option<Regex> {
        let samples = self
            .cases
            .values()
            .find(|samples| samples.case.name == VERSION_CASE)?;
        let [before, after] = samples.runs.each_ref().map(|runs| {
            let output = runs.first().and_then(|results| results.first());
            output
                .map_or("", |result| &result.stdout)
                .split_whitespace()
        });
        let mut words = Vec::new();
        for (old, new) in before.zip(after) {
            if old != new
                && [old, new]
                    .iter()
                    .any(|word| word.contains(char::is_numeric))
            {
                for word in [old, new].map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
                {
                    words.push(regex::escape(word.strip_prefix('v').unwrap_or(word)));
                }
            }
        }
        words.retain(|word| !word.is_empty());
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let pattern = format!(r"(?-u:\b)v?(?:{})(?-u:\b)", words.join("|"));
        Regex::new(&pattern).ok().filter(|_| !words.is_empty())
    }
}

/// The faults of one step on one side.
struct SideFaults {
    in_some_run: BTreeSet<StepFault>,
    in_every_run: BTreeSet<StepFault>,
}

impl StepComparer<'_> {
    fn faults_of(&self, samples: &CaseSamples, side: usize, index: usize) -> SideFaults {
        let mut runs: Vec<BTreeSet<StepFault>> = Vec::new();
        for result in samples.results_of(side, index) {
            let faults = self.faults.faults_of(&samples.case.steps[index], result);
            runs.push(faults.into_iter().map(|(fault, _)| fault).collect());
        }
        let in_some_run: BTreeSet<StepFault> = runs.iter().flatten().copied().collect();
        let mut in_every_run = in_some_run.clone();
        in_every_run.retain(|fault| runs.iter().all(|faults| faults.contains(fault)));
        SideFaults {
            in_some_run,
            in_every_run,
        }
    }

    fn lines_of(&self, side: usize, result: &StepResult) -> Vec<ResultLine> {
        result_lines(result, &|text| {
            let text = match &self.version_words {
                Some(pattern) => pattern.replace_all(text, "{{version}}"),
                None => text.into(),
            };
            match self.fixed_masks {
                Some(masks) => masks[side].apply(&text),
                None => text.into_owned(),
            }
        })
    }

    fn occasional_lines(&self, samples: &CaseSamples, index: usize) -> Vec<ResultLine> {
        let results = samples.results_of(0, index).into_iter();
        let base_runs: Vec<_> = results.map(|result| self.lines_of(0, result)).collect();
        StepNoise::learn(&base_runs).occasional_lines()
    }

    fn compare(&self, samples: &CaseSamples, index: usize) -> Option<StepDifference> {
        let [before, after] = [0, 1].map(|side| samples.results_of(side, index));
        if before.is_empty()
            || after.is_empty()
            || after.iter().any(|result| before.contains(result))
        {
            return None;
        }
        let verdict = self.judge(samples, index, [&before, &after]);
        // A hook that one build lacks shows in its install, and not again in each of its calls.
        let is_left_out = |result: &&StepResult| {
            matches!(result.ending, StepEnding::NotRun | StepEnding::Declined)
        };
        let is_regression = matches!(verdict, Some((ChangeDirection::Regression, _)));
        if before.iter().chain(&after).any(is_left_out) && !is_regression {
            return None;
        }

        let base_runs: Vec<_> = before
            .iter()
            .map(|result| self.lines_of(0, result))
            .collect();
        let noise = StepNoise::learn(&base_runs);
        let differences: Option<Vec<LineDifference>> = after
            .iter()
            .map(|result| noise.find_difference(&self.lines_of(1, result)))
            .collect();
        let lines = differences.and_then(keep_repeated_lines);
        if lines.is_none() && verdict.is_none() {
            return None;
        }
        Some(StepDifference {
            case: samples.case.clone(),
            step_index: index,
            verdict,
            lines: lines.unwrap_or_default(),
        })
    }

    /// Returns why a step has become worse or better, if it has.
    fn judge(
        &self,
        samples: &CaseSamples,
        index: usize,
        [before, after]: [&[&StepResult]; 2],
    ) -> Option<(ChangeDirection, String)> {
        let [old, new] = [0, 1].map(|side| self.faults_of(samples, side, index));
        if let Some(fault) = new.in_every_run.difference(&old.in_some_run).next() {
            return Some((
                ChangeDirection::Regression,
                format!("a snapshot step now {fault}"),
            ));
        }
        let has_failed = |result: &&StepResult| {
            matches!(
                result.ending,
                StepEnding::Exited(_) | StepEnding::Responded(_)
            ) && !result.ending.is_success()
        };
        if !samples.case.may_fail
            && before.iter().all(|result| result.ending.is_success())
            && after.iter().all(has_failed)
        {
            return Some((
                ChangeDirection::Regression,
                "a snapshot step that worked now fails".to_owned(),
            ));
        }
        let fault = old.in_every_run.difference(&new.in_some_run).next()?;
        Some((
            ChangeDirection::Improvement,
            format!("a snapshot step no longer {fault}"),
        ))
    }
}

/// Returns the first run's difference, without the fields that some other run does not lose or gain too.
fn keep_repeated_lines(differences: Vec<LineDifference>) -> Option<LineDifference> {
    let mut differences = differences.into_iter();
    let mut first = differences.next()?;
    for other in differences {
        for (lines, other_lines) in first.iter_mut().zip(&other) {
            let fields: BTreeSet<&String> = other_lines.iter().map(|line| &line.field).collect();
            lines.retain(|line| fields.contains(&line.field));
        }
    }
    first.iter().any(|lines| !lines.is_empty()).then_some(first)
}
