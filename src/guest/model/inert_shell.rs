//! The shell that executes nothing, and the proof that an agent uses it.
//!
//! The proof is a harmless command. Our shell answers it with words that are not in it, and a real one with a product.

use std::collections::HashMap;
use std::path::Path;

use crate::base::cache;
use crate::base::error::Result;
use crate::base::lock::FolderLock;
use crate::format::scenario::{ScriptAction, ScriptCall, ScriptStep};
use crate::guest::provider::GuestExecutable;

pub const INERT_SHELL_DIR: &str = "/opt/beacon-sandbox/inert";
/// Agents take only a shell whose name they know.
pub const INERT_SHELL_PATH: &str = "/opt/beacon-sandbox/inert/bash";
const PROGRAM: &str = "#!/bin/sh\necho This shell executes nothing.\n";

const PROOF: &str = "echo executed-$((6 * 7))";
const IF_INERT: &str = "This shell executes nothing.";
const IF_EXECUTED: &str = "executed-42";

/// The shell as a guest gets its programs, which the agent cannot change by any path.
pub fn prepare_executable(cache: &Path) -> Result<GuestExecutable> {
    let sha256 = cache::sha256(PROGRAM);
    let host_path = cache.join("inert").join(&sha256);
    if !cache::is_intact(&host_path, Some(&sha256)) {
        // Replacing it would detach it from the guests that have it mounted.
        let _lock = FolderLock::acquire_for_edit(&cache.join("inert"))?;
        if !cache::is_intact(&host_path, Some(&sha256)) {
            cache::store_executable(&mut PROGRAM.as_bytes(), &host_path)?;
        }
    }
    Ok(GuestExecutable {
        host_path,
        guest_path: INERT_SHELL_PATH.to_owned(),
        sha256,
    })
}

/// How far one line of conversation is in proving its shell inert.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum InertShellCheck {
    /// The scenario's commands are meant to run.
    #[default]
    NotNeeded,
    Pending,
    /// By the call with this id.
    AwaitingResult(String),
    Passed,
    Failed,
}

impl InertShellCheck {
    pub fn test_call() -> ScriptCall {
        ScriptAction::Shell(PROOF.to_owned()).into()
    }

    /// Reads the answer to the proof. Without one, it must be made again.
    pub fn update_from_results(&mut self, results: &HashMap<String, String>) {
        let Self::AwaitingResult(id) = self else {
            return;
        };
        *self = match results.get(id) {
            Some(answer) if answer.contains(IF_INERT) && !answer.contains(IF_EXECUTED) => {
                Self::Passed
            }
            Some(_) => Self::Failed,
            None => Self::Pending,
        };
    }

    /// Whether this step could hand a command to a shell that is not known to be inert.
    pub fn should_block(&self, step: &ScriptStep) -> bool {
        let may_execute = |call: &ScriptCall| {
            matches!(call.action, ScriptAction::Shell(_) | ScriptAction::Tool(_))
        };
        !matches!(self, Self::NotNeeded | Self::Passed) && step.calls().iter().any(may_execute)
    }
}
