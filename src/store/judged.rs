//! A run with its verdict.

use std::path::{Path, PathBuf};

use super::history::name_of;
use super::meta::Meta;
use super::saved_run::SavedRun;
use super::verdict::{Outcome, Verdict};
use crate::base::problem::{Problem, Result};

/// What fronts and reports show of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Judged {
    pub dir: PathBuf,
    pub verdict: Verdict,
    pub meta: Meta,
    /// Set by `verify`: the scenario that it went by.
    pub judged_by: Option<String>,
}

impl Judged {
    /// A run with its saved verdict, judging nothing.
    pub fn saved(path: &Path) -> Result<Self> {
        let run = SavedRun::open(path)?;
        let unjudged = || {
            Problem::new(format!("{} has no verdict", path.display()))
                .fix("judge it with `beacon-sandbox verify`")
        };
        Ok(Self {
            dir: path.to_owned(),
            verdict: run.verdict()?.ok_or_else(unjudged)?,
            meta: run.meta,
            judged_by: None,
        })
    }

    /// The ERROR of a run that could not be started, saved or read.
    pub fn failed(dir: &Path, scenario_id: &str, problem: &Problem) -> Self {
        let mut verdict = Verdict::new(scenario_id, Outcome::Error);
        verdict.reason = Some(problem.to_string());
        Self {
            dir: dir.to_owned(),
            verdict,
            meta: Meta::default(),
            judged_by: None,
        }
    }

    pub fn name(&self) -> String {
        name_of(&self.dir)
    }
}

/// A scenario that was not run.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Skipped {
    pub scenario: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// Whether `--strict` fails for it. It does not for a Windows scenario.
    pub strict: bool,
}

impl Skipped {
    pub fn new(scenario: String, Problem { what, fix }: Problem) -> Self {
        Self {
            scenario,
            reason: what,
            fix,
            strict: true,
        }
    }

    /// One for each reason, with the names of all its scenarios.
    pub fn merged(all: &[Self]) -> Vec<Self> {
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
