//! The result of `--mutate sweep`: how many damaged copies of a run were judged, and which of them
//! still passed.
//!
//! These mutants may survive in Claude Code's runs. All but the last two are listed as unchecked.
//!
//! - `gen_ai.tool.call.result` added to a call that is not an MCP call: a hook sees another form of
//!   the result than the model does.
//! - `command.output` added to a long output: only short outputs are kept.
//! - `command.duration_ms` added to a hook's event: nothing else times a call as its hook sees it.
//! - `endpoint.agent_version` added or altered: only an install's status gives Beacon's version.
//! - `branch` added or altered after `cd` or `git switch`: the agent notes its branch only at the
//!   start.
//! - `model` added to a hook's event, if the agent's output names none.
//! - `error.type` added to a call that failed: it is true, and Beacon chooses the word.
//! - A data point of zero dropped: it adds nothing.
//!
//! With the other agents these may survive too:
//!
//! - A second count of the same tokens or a second report of a call dropped, or a field that a gap
//!   calls wrong deleted: the log is no less true.
//! - `raw.metric_count`, `content.bytes` or `tool.duration_ms` altered, or `content.redacted` or
//!   `content.truncated` added: only their form is checked.
//! - `severity` raised on a call that failed: the mappings allow both.
//!
//! One kind that the sweep does not make also survives: if hook calls were not recorded, moving a
//! session's first or last hook by less than two minutes.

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
    /// The share of mutants that the judge must catch. The module's comment lists the kinds that
    /// may survive.
    pub const REQUIRED_CATCH_RATE: f64 = 0.98;

    /// Returns the share of mutants that were caught, from 0 to 1. It is 0 if there were none.
    pub fn catch_rate(&self) -> f64 {
        self.caught as f64 / self.mutants.max(1) as f64
    }
}
