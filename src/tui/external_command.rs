//! Starts the programs that take over the terminal from the dashboard: the user's editor, or a
//! shell command that fixes a failed check of the Doctor pane and may need the user's input.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

use super::message::ExternalCommand;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::find_program;

/// A shell script that prints and runs the command in `$1`. If the command fails, the script waits
/// for Enter, because the dashboard would otherwise cover the output before it could be read.
const RUN_AND_PAUSE_ON_FAILURE: &str = r#"printf '$ %s\n' "$1"; sh -c "$1"; code=$?
[ $code = 0 ] || { printf '\nPress Enter to go back. '; read -r line; }; exit $code"#;

impl ExternalCommand {
    /// Starts the command through `sh` on this process's terminal. The caller must have released
    /// the terminal first.
    pub fn spawn(&self) -> Result<Child> {
        // The `sh` after each script becomes its `$0`, and the argument after that its `$1`.
        let mut shell = Command::new("sh");
        match self {
            Self::Edit(path) => {
                // As in git, the editor is a fragment of shell, so it can include arguments.
                let script = format!("exec {} \"$1\"", editor_command());
                shell.args(["-c", &script, "sh"]).arg(path);
            }
            Self::Shell(command) => {
                shell.args(["-c", RUN_AND_PAUSE_ON_FAILURE, "sh", command]);
            }
        }
        shell.spawn().context("cannot start sh")
    }

    /// Turns the result of waiting for the command into an error for the user, unless the command
    /// succeeded.
    pub fn check_exit_status(&self, wait_result: io::Result<ExitStatus>) -> Result<()> {
        let status = wait_result.context("cannot wait for it")?;
        if status.success() {
            return Ok(());
        }

        let error = match self {
            Self::Edit(_) => UserError::new(format!("`{}` ended with {status}", editor_command()))
                .with_fix("set VISUAL or EDITOR to your editor"),
            Self::Shell(command) => UserError::new(format!("`{command}` ended with {status}")),
        };
        Err(error)
    }
}

/// Returns the command that starts the user's editor: `$VISUAL`, else `$EDITOR`, else a common
/// editor that is installed, else `vi`.
fn editor_command() -> String {
    for variable in ["VISUAL", "EDITOR"] {
        if let Ok(command) = std::env::var(variable)
            && !command.trim().is_empty()
        {
            return command;
        }
    }

    let installed_editor = ["editor", "nano", "vim"]
        .into_iter()
        .find(|name| find_program(name).is_some());
    installed_editor.unwrap_or("vi").to_owned()
}
