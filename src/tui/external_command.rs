//! Running the user's editor, or a fix that needs them, on their terminal.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

use super::message::ExternalCommand;
use crate::base::error::{ErrorContext, Result, UserError};

/// Its output would be gone before it could be read.
const PAUSE_AFTER: &str = r#"printf '$ %s\n' "$1"; sh -c "$1"; code=$?
[ $code = 0 ] || { printf '\nPress Enter to go back. '; read -r line; }; exit $code"#;

fn editor() -> String {
    let chosen = ["VISUAL", "EDITOR"]
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|it| !it.trim().is_empty());
    let installed = || {
        ["editor", "nano", "vim"]
            .into_iter()
            .find(|name| crate::base::host::find_program(name).is_some())
    };
    chosen.unwrap_or_else(|| installed().unwrap_or("vi").to_owned())
}

impl ExternalCommand {
    pub fn spawn(&self) -> Result<Child> {
        let mut shell = Command::new("sh");
        match self {
            // As for git, the variable is a piece of shell, so it may have arguments.
            Self::Edit(path) => shell
                .args(["-c", &format!("exec {} \"$1\"", editor()), "sh"])
                .arg(path),
            Self::Shell(command) => shell.args(["-c", PAUSE_AFTER, "sh", command]),
        };
        shell.spawn().context("cannot start sh")
    }

    pub fn check_exit_status(&self, status: io::Result<ExitStatus>) -> Result<()> {
        match (status.context("cannot wait for it")?, self) {
            (status, _) if status.success() => Ok(()),
            (status, Self::Edit(_)) => Err(UserError::new(format!(
                "`{}` ended with {status}",
                editor()
            ))
            .with_fix("set VISUAL or EDITOR to your editor")),
            (status, Self::Shell(command)) => {
                Err(UserError::new(format!("`{command}` ended with {status}")))
            }
        }
    }
}
