//! The modes of `--mutate`.

use std::fmt;
use std::str::FromStr;

use super::mutation::{DamageResult, MutationTarget, NamedMutation};
use super::{commands_and_forwarding, damage};
use crate::analysis::judge::ExpectationMatcher;
use crate::base::error::{Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::store::LOG;

/// Returns every mutation that takes no argument.
pub fn named_mutations() -> impl Iterator<Item = &'static NamedMutation> {
    damage::MUTATIONS
        .iter()
        .chain(commands_and_forwarding::MUTATIONS)
}

/// One way of damaging a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MutationMode {
    Simple(&'static NamedMutation),
    DropAction(String),
    /// Aimed at the expectation with this index.
    Expectation(usize),
}

impl MutationMode {
    /// Damages the target's copy of the run.
    pub(super) fn apply(&self, target: &mut MutationTarget<'_>) -> DamageResult {
        if !target.run.has_file(LOG) {
            return Ok(None);
        }
        match self {
            Self::Simple(mutation) => (mutation.apply)(target),
            Self::DropAction(action) => target
                .edit_log()
                .drop_matching_events(|event| event.action() == action),
            Self::Expectation(index) => {
                let Some(expectation) = target.scenario.expect.get(*index) else {
                    return Ok(None);
                };
                damage::against_expectation(
                    &target.edit_log(),
                    ExpectationMatcher::new(expectation),
                )
            }
        }
    }
}

impl fmt::Display for MutationMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simple(mutation) => f.write_str(mutation.name),
            Self::DropAction(action) => write!(f, "drop-action:{action}"),
            Self::Expectation(index) => write!(f, "expect:{index}"),
        }
    }
}

impl FromStr for MutationMode {
    type Err = UserError;

    fn from_str(mode: &str) -> Result<Self> {
        let known = match mode.split_once(':') {
            Some(("drop-action", action)) if !action.is_empty() => {
                Some(Self::DropAction(action.to_owned()))
            }
            Some(("expect", index)) => index.parse().ok().map(Self::Expectation),
            _ => named_mutations()
                .find(|mutation| mutation.name == mode)
                .map(Self::Simple),
        };
        known.ok_or_else(|| {
            let modes: Vec<&str> = ["all", "sweep", "drop-action:ACTION", "expect:INDEX"]
                .into_iter()
                .chain(named_mutations().map(|mutation| mutation.name))
                .collect();
            UserError::new(format!("no mutation is called `{mode}`"))
                .with_fix(spelling_suggestion(mode, &modes))
        })
    }
}
