//! The shell that executes nothing, and the proof that an agent uses it.
//!
//! The proof is a harmless command. Our shell answers it with words that are not in it, and a real one with a product.

use std::collections::HashMap;

use crate::scenario::{Action, Call, Step};

/// Agents take only a shell whose name they know.
pub const FOLDER: &str = "/var/tmp/beacon-sandbox/inert";
pub const SHELL: &str = "/var/tmp/beacon-sandbox/inert/bash";
pub const PROGRAM: &str = "#!/bin/sh\necho This shell executes nothing.\n";

const PROOF: &str = "echo executed-$((6 * 7))";
const IF_INERT: &str = "This shell executes nothing.";
const IF_EXECUTED: &str = "executed-42";

/// How far one line of conversation is in proving its shell inert.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Proof {
    /// The scenario's commands are meant to run.
    #[default]
    NotNeeded,
    Due,
    /// By the call with this id.
    Asked(String),
    Held,
    Failed,
}

impl Proof {
    pub fn call() -> Call {
        Action::Shell(PROOF.to_owned()).into()
    }

    /// Reads the answer to the proof. Without one, it must be made again.
    pub fn read_proof(&mut self, results: &HashMap<String, String>) {
        let Self::Asked(id) = self else { return };
        *self = match results.get(id) {
            Some(answer) if answer.contains(IF_INERT) && !answer.contains(IF_EXECUTED) => Self::Held,
            Some(_) => Self::Failed,
            None => Self::Due,
        };
    }

    /// Whether this step could hand a command to a shell that is not known to be inert.
    pub fn bars(&self, step: &Step) -> bool {
        let may_execute = |call: &Call| matches!(call.action, Action::Shell(_) | Action::Tool(_));
        !matches!(self, Self::NotNeeded | Self::Held) && step.calls().iter().any(may_execute)
    }
}
