//! The result of `--mutate sweep`: how many damaged copies of a run were judged, and which of them
//! still passed.

use serde::Serialize;

use super::sweep_mutations::SweepOperation;

/// The surviving mutants that have the same operation and subject.
#[derive(Clone, Debug, Serialize)]
pub struct SurvivingMutantGroup {
    pub operation: SweepOperation,
    /// What was damaged: a field's dotted path, an event's action, or a file's name.
    pub subject: String,
    /// The damaged lines of the log, counted from 1 and without blank lines. Empty if a whole
    /// file was damaged.
    pub lines: Vec<usize>,
}

/// The result of sweeping one run.
#[derive(Clone, Debug, Serialize)]
pub struct MutationSweepReport {
    /// The name of the run.
    pub run: String,
    /// How many mutants were judged.
    pub mutants: usize,
    /// How many of them did not pass.
    pub caught: usize,
    /// The mutants that passed, sorted by operation and subject.
    pub survivors: Vec<SurvivingMutantGroup>,
}

impl MutationSweepReport {
    /// The share of mutants that the judge must catch. `docs/verdicts.md` lists the kinds that may
    /// survive.
    pub const REQUIRED_CATCH_RATE: f64 = 0.98;

    /// Returns the share of mutants that were caught, from 0 to 1. It is 0 if there were none.
    pub fn catch_rate(&self) -> f64 {
        self.caught as f64 / self.mutants.max(1) as f64
    }
}
