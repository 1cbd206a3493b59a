//! Checks the runs of the changed build against the user's gaps and mappings as they are now, to
//! tell which items of a review still need a decision.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;

use super::convention_failure::ConventionFailure;
use super::item::{ReviewItem, ReviewItemState};
use crate::analysis::judge::JudgeOptions;
use crate::analysis::judge::observation::ConventionSubject;
use crate::analysis::report::{AcceptanceView, DisplayTone};
use crate::base::error::Result;
use crate::engine::jobs::RunVerifier;
use crate::engine::jobs::accept::{AcceptancePlan, AcceptanceScope, find_fixed_gaps};
use crate::engine::settings::environment::RunEnvironment;
use crate::store::JudgedRun;

/// How the runs of the changed build stand with the gaps and mappings.
#[derive(Clone, Debug, Default)]
pub struct ReviewAssessment {
    /// The YAML that accepting would write, for each convention that the mappings do not describe.
    pub new_mappings: BTreeMap<ConventionSubject, String>,
    /// The conventions that were accepted earlier.
    pub accepted: BTreeSet<ConventionSubject>,
    pub failures: Vec<ConventionFailure>,
    /// The known gaps that could have occurred in these runs, and occurred in none.
    pub fixed_gap_ids: Vec<String>,
    pub dropped_gap_ids: BTreeSet<String>,
}

impl ReviewAssessment {
    /// Judges the runs again, and changes no file.
    pub fn of_runs(environment: &RunEnvironment, run_dirs: &[PathBuf]) -> Result<Self> {
        let directories = &environment.directories;
        let suite_path = environment.suite_path.as_deref();
        let verifier = RunVerifier::new(directories, suite_path, JudgeOptions::default())?;
        let judge_again = |dir: &PathBuf| -> Result<JudgedRun> {
            Ok(JudgedRun {
                verdict: verifier.verdict(dir)?,
                ..JudgedRun::load(dir)?
            })
        };
        let runs: Vec<JudgedRun> = run_dirs
            .par_iter()
            .map(judge_again)
            .collect::<Result<_>>()?;
        let gaps_and_mappings = verifier.into_gaps_and_mappings()?;

        let mut assessment = Self {
            failures: convention_failures(&runs),
            fixed_gap_ids: find_fixed_gaps(&gaps_and_mappings, &runs),
            dropped_gap_ids: gaps_and_mappings.fixed_gap_ids.iter().cloned().collect(),
            ..Self::default()
        };
        // Where nothing can be accepted, as with no finished run, asking to accept says why.
        let scope = AcceptanceScope::Everything;
        if let Ok(plan) = AcceptancePlan::for_scope(directories, suite_path, run_dirs, &scope) {
            assessment.new_mappings = plan.view().mapping_texts();
            assessment.accepted = plan.accepted_earlier;
        }
        Ok(assessment)
    }

    pub(super) fn state_of(&self, item: &ReviewItem) -> Option<ReviewItemState> {
        if let Some(id) = self.fixed_gap_ids.iter().find(|id| item.names_gap(id)) {
            return Some(ReviewItemState::GapFixed(id.clone()));
        }
        let is_dropped = self.dropped_gap_ids.iter().any(|id| item.names_gap(id));
        if is_dropped && item.tone == DisplayTone::Good {
            return Some(ReviewItemState::GapDropped);
        }

        let is_of_item = |subject: &ConventionSubject| item.conventions.includes(subject);
        let was_accepted = self.accepted.iter().any(is_of_item);
        let needs_mapping = self.new_mappings.keys().any(is_of_item);
        let fails_a_run = self.failures.iter().any(|failure| item.explains(failure));
        match (was_accepted, needs_mapping, fails_a_run) {
            (true, _, true) | (_, false, true) => Some(ReviewItemState::BreaksMapping),
            (_, true, _) => Some(ReviewItemState::NotAccepted),
            // A false value is a regression whatever a mapping says about its field.
            (true, false, false) if item.tone != DisplayTone::Bad => {
                Some(ReviewItemState::Accepted)
            }
            (_, false, false) => None,
        }
    }
}

fn convention_failures(runs: &[JudgedRun]) -> Vec<ConventionFailure> {
    let no_mappings = BTreeMap::new();
    let mut failures = Vec::new();
    for failure in AcceptanceView::new(&no_mappings, runs).refusals() {
        if failure.finding.convention {
            failures.push(ConventionFailure {
                description: failure.finding.summary.clone(),
                values: failure.example_values(),
                fields: failure.finding.fields.clone(),
                run_count: failure.run_count,
            });
        }
    }
    failures
}
