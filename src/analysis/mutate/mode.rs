//! Parses and applies a value of the `--mutate` flag, which says how to damage a copy of a run.
//! Each way of doing so is a *mutation*, and tests whether our checks notice the damage.

use std::fmt;
use std::str::FromStr;

use super::expectation::break_expectation;
use super::mutation::{DamageResult, MutationTarget, NamedMutation};
use super::{commands_and_forwarding, log_hooks_and_probes};
use crate::analysis::judge::ExpectationMatcher;
use crate::base::error::{Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::format::scenario::mapping::MappingSet;
use crate::store::LOG;

/// Returns every mutation that takes no argument, in the order in which `--mutate all` applies
/// them.
pub fn named_mutations() -> impl Iterator<Item = &'static NamedMutation> {
    log_hooks_and_probes::MUTATIONS
        .iter()
        .chain(commands_and_forwarding::MUTATIONS)
}

/// A value of `--mutate` that selects one mutation. The values `all` and `sweep` select many, and
/// are handled by the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MutationMode {
    /// A mutation that takes no argument, such as `lose-event`.
    Named(&'static NamedMutation),
    /// `drop-action:ACTION` removes every event with this action from the log.
    DropAction(String),
    /// `expect:INDEX` breaks the item of the scenario's `expect` list at this index, from 0.
    Expectation(usize),
}

impl MutationMode {
    /// Damages the target's copy of the run. Returns `None` if there is nothing to damage, which is
    /// always so for a run with no log.
    pub(super) fn apply(&self, target: &mut MutationTarget<'_>) -> DamageResult {
        if !target.run.has_file(LOG) {
            return Ok(None);
        }
        match self {
            Self::Named(mutation) => (mutation.apply)(target),
            Self::DropAction(action) => target
                .edit_log()
                .drop_matching_events(|event| event.action() == action),
            Self::Expectation(index) => {
                let Some(expectation) = target.scenario.expect.get(*index) else {
                    return Ok(None);
                };
                let matcher = ExpectationMatcher::new(expectation, MappingSet::shipped());
                break_expectation(&target.edit_log(), matcher)
            }
        }
    }
}

/// Shows the mode as it is written on the command line.
impl fmt::Display for MutationMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(mutation) => formatter.write_str(mutation.name),
            Self::DropAction(action) => write!(formatter, "drop-action:{action}"),
            Self::Expectation(index) => write!(formatter, "expect:{index}"),
        }
    }
}

impl FromStr for MutationMode {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self> {
        let mode = match text.split_once(':') {
            Some(("drop-action", action)) if !action.is_empty() => {
                Some(Self::DropAction(action.to_owned()))
            }
            Some(("expect", index)) => index.parse().ok().map(Self::Expectation),
            _ => named_mutations()
                .find(|mutation| mutation.name == text)
                .map(Self::Named),
        };
        mode.ok_or_else(|| unknown_mode_error(text))
    }
}

fn unknown_mode_error(text: &str) -> UserError {
    let mut valid_modes = vec!["all", "sweep", "drop-action:ACTION", "expect:INDEX"];
    valid_modes.extend(named_mutations().map(|mutation| mutation.name));
    UserError::new(format!("no mutation is called `{text}`"))
        .with_fix(spelling_suggestion(text, &valid_modes))
}
