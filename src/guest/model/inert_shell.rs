//! The inert shell, a fake `bash` that executes nothing, and the check that an agent really uses
//! it.
//!
//! A scenario uses the inert shell to make an agent issue commands that must not run. Before the
//! first of them, the scripted model gives the agent a harmless test command. The inert shell
//! answers with a fixed sentence and a real shell with the result of a multiplication. Neither
//! answer occurs in the command itself, so an echo of the command cannot be mistaken for one.

use std::collections::HashMap;
use std::path::Path;

use crate::base::cache;
use crate::base::error::Result;
use crate::base::lock::FolderLock;
use crate::format::scenario::{ScriptAction, ScriptCall, ScriptStep};
use crate::guest::provider::GuestExecutable;

/// The guest folder that holds the inert shell.
pub const INERT_SHELL_DIR: &str = "/opt/beacon-sandbox/inert";
/// The guest path of the inert shell. It is named `bash` because agents accept only shells whose
/// names they know.
pub const INERT_SHELL_PATH: &str = "/opt/beacon-sandbox/inert/bash";
const INERT_SHELL_SOURCE: &str = "#!/bin/sh\necho This shell executes nothing.\n";

const TEST_COMMAND: &str = "echo executed-$((6 * 7))";
const OUTPUT_IF_INERT: &str = "This shell executes nothing.";
const OUTPUT_IF_EXECUTED: &str = "executed-42";

/// Stores the inert shell in the cache if necessary, and returns it as a program to add to a guest.
/// A guest's programs are read-only, so the agent has no way to change it.
pub fn prepare_executable(cache_folder: &Path) -> Result<GuestExecutable> {
    let sha256 = cache::sha256(INERT_SHELL_SOURCE);
    let folder = cache_folder.join("inert");
    let host_path = folder.join(&sha256);

    if !cache::is_intact(&host_path, Some(&sha256)) {
        // Check again under the lock, because replacing a copy that another process has just
        // stored would detach it from the guests that have it mounted.
        let _lock = FolderLock::acquire_for_edit(&folder)?;
        if !cache::is_intact(&host_path, Some(&sha256)) {
            cache::store_executable(&mut INERT_SHELL_SOURCE.as_bytes(), &host_path)?;
        }
    }
    Ok(GuestExecutable {
        host_path,
        guest_path: INERT_SHELL_PATH.to_owned(),
        sha256,
    })
}

/// The state of the check that one conversation's commands go to the inert shell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum InertShellCheck {
    /// The scenario's commands are meant to run, so there is nothing to check.
    #[default]
    NotNeeded,
    /// The test command has yet to be given to the agent.
    Pending,
    /// The test command was given in the call with this id, and its result has not arrived.
    AwaitingResult(String),
    /// The inert shell answered the test command.
    Passed,
    /// Something other than the inert shell answered the test command.
    Failed,
}

impl InertShellCheck {
    /// Returns the call that runs the harmless test command.
    pub fn test_call() -> ScriptCall {
        ScriptAction::Shell(TEST_COMMAND.to_owned()).into()
    }

    /// Passes or fails a check that awaits its result, given the latest tool results by call id. If
    /// the result is not among them, the test command must be given again.
    pub fn update_from_results(&mut self, tool_results: &HashMap<String, String>) {
        let Self::AwaitingResult(call_id) = self else {
            return;
        };
        let Some(output) = tool_results.get(call_id) else {
            *self = Self::Pending;
            return;
        };
        // Any other output, such as a refusal to run the command, proves nothing and so fails too.
        let is_inert = output.contains(OUTPUT_IF_INERT) && !output.contains(OUTPUT_IF_EXECUTED);
        *self = if is_inert { Self::Passed } else { Self::Failed };
    }

    /// Returns whether the step must be withheld, because it could pass a command to a shell that
    /// has to be inert and is not known to be.
    pub fn should_block(&self, step: &ScriptStep) -> bool {
        if matches!(self, Self::NotNeeded | Self::Passed) {
            return false;
        }
        // A `Tool` call names one of the agent's own tools directly, and that may be its shell
        // tool.
        step.calls()
            .iter()
            .any(|call| matches!(call.action, ScriptAction::Shell(_) | ScriptAction::Tool(_)))
    }
}
