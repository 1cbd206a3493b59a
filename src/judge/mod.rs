//! The judge: a saved run and its scenario in, a verdict out. It reads nothing but the run's files.

mod capture;
mod ci_exec;
mod collapse;
mod detection;
mod did;
pub mod diff;
mod draft;
mod examine;
mod expectation;
mod findings;
mod gate;
mod install;
mod invariants;
mod leak;
mod ledger;
mod live;
pub mod mutate;
mod safety;
mod survey;
pub mod timeline;
mod verify;

use std::path::{Path, PathBuf};

pub use did::Fate;
pub use ledger::Ruling;
pub use live::{Live, Tally, Tick};
pub use verify::{Verifier, saved};

use crate::host::write_atomically;
use crate::problem::{Problem, Result};
use crate::scenario::{Gap, Scenario};
use crate::secret::Secret;
use crate::store::meta::Meta;
pub use crate::store::verdict::{Comparison, Evidence, Finding, GapSeen, Hop, Outcome, Passed, Severity, Verdict};
use crate::store::{self, SavedRun, history};
use examine::{Case, Examined};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Excuse nothing.
    pub no_known_gaps: bool,
    /// Sought in the log if it is the key that the run used.
    pub key: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judged {
    pub dir: PathBuf,
    pub verdict: Verdict,
    pub meta: Meta,
    /// Set by `verify`: the scenario that it went by.
    pub judged_by: Option<String>,
}

impl Judged {
    /// The ERROR of a run that could not be started, saved or read.
    pub fn failed(dir: &Path, scenario_id: &str, problem: &Problem) -> Self {
        let mut verdict = Verdict::new(scenario_id, Outcome::Error);
        verdict.reason = Some(problem.to_string());
        Self { dir: dir.to_owned(), verdict, meta: Meta::default(), judged_by: None }
    }

    pub fn name(&self) -> String {
        history::name_of(&self.dir)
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

/// Judges the run that was just saved in `dir`, and saves the verdict beside it. The scenario is unexpanded.
pub fn conclude(dir: &Path, scenario: &Scenario, gaps: &[Gap], options: &Options) -> Result<Judged> {
    let run = SavedRun::open(dir)?;
    let examined = Case::new(&run, scenario, gaps, options).examine()?;
    save(&run, &examined)?;
    Ok(Judged { dir: dir.to_owned(), verdict: examined.verdict, meta: run.meta, judged_by: None })
}

fn save(run: &SavedRun, examined: &Examined) -> Result<()> {
    write_atomically(&run.file(store::VERDICT), &store::json_file(&examined.verdict))?;
    write_atomically(&run.file(store::FINGERPRINT), &store::json_file(&examined.fingerprint))
}
