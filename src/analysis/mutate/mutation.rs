//! Defines a mutation: one named way of damaging a copy of a saved run. It tests the judge (the
//! code that checks a saved run), which must notice the damage.

use super::file_editor::RunFileEditor;
use super::run_copy::MutableRunCopy;
use crate::analysis::judge::JudgeOptions;
use crate::base::error::Result;
use crate::format::scenario::{JudgeRule, Scenario};
use crate::store::{LOG, RunEvidence, SavedRun};

/// A description of the damage that was done, or `None` if the run had nothing to damage.
pub type DamageResult = Result<Option<String>>;

/// A function that damages a copy of a run, and describes what it did.
type DamageFunction = fn(&mut MutationTarget<'_>) -> DamageResult;

/// A mutation that `--mutate` selects by its name alone, such as `lose-event`.
#[derive(Debug)]
pub struct NamedMutation {
    /// The name that `--mutate` takes.
    pub name: &'static str,
    /// The rule that must catch the damage, or `None` if any check may catch it.
    pub target_rule: Option<JudgeRule>,
    /// The function that does the damage.
    pub apply: DamageFunction,
}

impl NamedMutation {
    /// Creates a mutation that the given rule must catch.
    pub const fn for_rule(name: &'static str, rule: JudgeRule, apply: DamageFunction) -> Self {
        Self {
            name,
            target_rule: Some(rule),
            apply,
        }
    }

    /// Creates a mutation that any check may catch.
    pub const fn for_any_check(name: &'static str, apply: DamageFunction) -> Self {
        Self {
            name,
            target_rule: None,
            apply,
        }
    }
}

/// Mutations are compared by name, because function pointers cannot be compared reliably.
impl PartialEq for NamedMutation {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for NamedMutation {}

/// What a mutation works on. It may change `run.meta`, the files of `copy`, and `options`, and the
/// damaged run is then judged from those three.
pub struct MutationTarget<'a> {
    /// The original run. Its `meta` is a copy in memory, and its files are only read.
    pub run: SavedRun,
    /// The temporary copy into which damaged files are written.
    pub copy: MutableRunCopy,
    /// The evidence of the run before any damage.
    pub evidence: &'a RunEvidence,
    /// The run's scenario, with placeholders such as `{{canary}}` filled in.
    pub scenario: Scenario,
    /// The options with which the damaged run is judged.
    pub options: JudgeOptions,
}

impl MutationTarget<'_> {
    /// Returns an editor that reads one of the run's files and writes a changed one into the copy.
    pub fn edit_file(&self, file_name: &'static str) -> RunFileEditor<'_> {
        RunFileEditor {
            source_path: self.run.file_path(file_name),
            run_copy: &self.copy,
            file_name,
        }
    }

    /// Returns an editor for Beacon's log.
    pub fn edit_log(&self) -> RunFileEditor<'_> {
        self.edit_file(LOG)
    }
}
