//! A run with its verdict.

use std::path::{Path, PathBuf};

use super::history::run_name;
use super::meta::RunMeta;
use super::saved_run::SavedRun;
use super::verdict::{Verdict, VerdictOutcome};
use crate::base::error::{Result, UserError};

/// What fronts and reports show of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct JudgedRun {
    pub dir: PathBuf,
    pub verdict: Verdict,
    pub meta: RunMeta,
    /// Set by `verify`: the scenario that it went by.
    pub scenario_source: Option<String>,
}

impl JudgedRun {
    /// A run with its saved verdict, judging nothing.
    pub fn load(path: &Path) -> Result<Self> {
        let run = SavedRun::open(path)?;
        let unjudged = || {
            UserError::new(format!("{} has no verdict", path.display()))
                .with_fix("judge it with `beacon-sandbox verify`")
        };
        Ok(Self {
            dir: path.to_owned(),
            verdict: run.read_verdict()?.ok_or_else(unjudged)?,
            meta: run.meta,
            scenario_source: None,
        })
    }

    /// The ERROR of a run that could not be started, saved or read.
    pub fn from_error(dir: &Path, scenario_id: &str, problem: &UserError) -> Self {
        let mut verdict = Verdict::new(scenario_id, VerdictOutcome::Error);
        verdict.reason = Some(problem.to_string());
        Self {
            dir: dir.to_owned(),
            verdict,
            meta: RunMeta::default(),
            scenario_source: None,
        }
    }

    pub fn name(&self) -> String {
        run_name(&self.dir)
    }
}

/// A scenario that was not run.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct SkippedScenario {
    pub scenario: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether `--strict` fails for it. It does not for a Windows scenario.
    pub strict: bool,
}

impl SkippedScenario {
    pub fn new(scenario: String, UserError { what, fix, .. }: UserError) -> Self {
        Self {
            scenario,
            reason: what,
            fix,
            strict: true,
        }
    }

    /// One for each reason, with the names of all its scenarios.
    pub fn merge_by_reason(all: &[Self]) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        for one in all {
            match merged
                .iter_mut()
                .find(|other| (&other.reason, &other.fix) == (&one.reason, &one.fix))
            {
                Some(other) => other.scenario += &format!(", {}", one.scenario),
                None => merged.push(one.clone()),
            }
        }
        merged
    }
}
