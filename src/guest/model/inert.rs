//! The shell that executes nothing, and the proof that an agent uses it.
//!
//! The proof is a harmless command. Our shell answers it with words that are not in it, and a real one with a product.

use std::collections::HashMap;
use std::path::Path;

use crate::base::cache;
use crate::base::lock::FolderLock;
use crate::base::problem::Result;
use crate::format::scenario::{Action, Call, Step};
use crate::guest::provider::Tool;

pub const FOLDER: &str = "/opt/beacon-sandbox/inert";
/// Agents take only a shell whose name they know.
pub const SHELL: &str = "/opt/beacon-sandbox/inert/bash";
const PROGRAM: &str = "#!/bin/sh\necho This shell executes nothing.\n";

const PROOF: &str = "echo executed-$((6 * 7))";
const IF_INERT: &str = "This shell executes nothing.";
const IF_EXECUTED: &str = "executed-42";

/// The shell as a guest gets its programs, which the agent cannot change by any path.
pub fn tool(cache: &Path) -> Result<Tool> {
    let sha256 = cache::sha256(PROGRAM);
    let host_path = cache.join("inert").join(&sha256);
    if !cache::is_intact(&host_path, Some(&sha256)) {
        // Replacing it would detach it from the guests that have it mounted.
        let _lock = FolderLock::for_edit(&cache.join("inert"))?;
        if !cache::is_intact(&host_path, Some(&sha256)) {
            cache::store(&mut PROGRAM.as_bytes(), &host_path)?;
        }
    }
    Ok(Tool {
        host_path,
        guest_path: SHELL.to_owned(),
        sha256,
    })
}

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
            Some(answer) if answer.contains(IF_INERT) && !answer.contains(IF_EXECUTED) => {
                Self::Held
            }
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
