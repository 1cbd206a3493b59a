//! Defines the two results that a report can show for a scenario: a run with its verdict, or the
//! reason why the scenario was skipped.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_with::skip_serializing_none;

use super::history::run_name;
use super::meta::RunMeta;
use super::saved_run::SavedRun;
use super::verdict::{Verdict, VerdictOutcome};
use crate::agent::AgentName;
use crate::base::error::{Result, UserError};
use crate::base::text::list_first;
use crate::format::record::CollectionMode;

/// A run and its verdict, as the command line, the dashboard and reports show them.
#[derive(Clone, Debug, PartialEq)]
pub struct JudgedRun {
    /// The path of the run's directory or archive.
    pub dir: PathBuf,
    pub verdict: Verdict,
    pub meta: RunMeta,
    /// Which copy of the scenario the run was checked against, in words for the user. It is set
    /// only when the `verify` command has judged the run again.
    pub scenario_source: Option<String>,
}

impl JudgedRun {
    /// Opens a run and reads its saved verdict, without judging it again. Fails if it has none.
    pub fn load(path: &Path) -> Result<Self> {
        let run = SavedRun::open(path)?;
        let Some(verdict) = run.read_verdict()? else {
            let message = format!("{} has no verdict", path.display());
            return Err(UserError::new(message).with_fix("judge it with `beacon-sandbox verify`"));
        };
        Ok(Self {
            dir: path.to_owned(),
            verdict,
            meta: run.meta,
            scenario_source: None,
        })
    }

    /// Returns the run's scenario, agent and collection mode, which together say what it tests.
    pub fn combination(&self) -> (String, AgentName, CollectionMode) {
        (
            self.verdict.scenario.clone(),
            self.meta.agent(),
            self.meta.collection_mode(),
        )
    }

    /// Creates a result with the outcome ERROR, for a run that could not be started, saved or read.
    pub fn from_error(dir: &Path, scenario_id: &str, error: &UserError) -> Self {
        let mut verdict = Verdict::new(scenario_id, VerdictOutcome::Error);
        verdict.reason = Some(error.to_string());
        Self {
            dir: dir.to_owned(),
            verdict,
            meta: RunMeta::default(),
            scenario_source: None,
        }
    }

    /// Returns the name of the run's directory or archive.
    pub fn name(&self) -> String {
        run_name(&self.dir)
    }
}

/// A scenario that was selected but not run.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SkippedScenario {
    /// The scenario's name. After [`Self::merge_by_reason`], several names separated by commas.
    pub scenario: String,
    /// Why the scenario was not run.
    pub reason: String,
    /// What the user can do to have it run, if we know.
    pub fix: Option<String>,
    /// Whether skipping it makes a command with `--strict` fail. False for a Windows scenario.
    pub strict: bool,
}

impl SkippedScenario {
    /// Records that `error` kept a scenario from running, which fails a command with `--strict`.
    pub fn new(scenario: String, error: UserError) -> Self {
        Self {
            scenario,
            reason: error.what,
            fix: error.fix,
            strict: true,
        }
    }

    /// Merges the items that have the same reason and fix. The merged item names the first
    /// `max_names` of their scenarios, and counts the others.
    pub fn merge_by_reason(skipped_scenarios: &[Self], max_names: usize) -> Vec<Self> {
        let mut groups: Vec<(&Self, Vec<String>)> = Vec::new();
        for skipped in skipped_scenarios {
            let matching_group = groups
                .iter_mut()
                .find(|(first, _)| first.reason == skipped.reason && first.fix == skipped.fix);
            match matching_group {
                Some((_, names)) => names.push(skipped.scenario.clone()),
                None => groups.push((skipped, vec![skipped.scenario.clone()])),
            }
        }

        let merge = |(first, names): (&Self, Vec<String>)| Self {
            scenario: list_first(&names, max_names),
            ..first.clone()
        };
        groups.into_iter().map(merge).collect()
    }
}
