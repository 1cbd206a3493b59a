//! Runs the shell command that builds one of Beacon's programs, and explains a failed build.
//!
//! `beacon` is built by the checkout's own Makefile. The collector is built by a command that the
//! user sets as `collector_build_command`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{fmt, io};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use super::BeaconProgram;
use super::checkout::BeaconCheckout;
pub use super::collector_setup::CollectorBuildInstructions;
use crate::base::error::{ErrorContext, UserError};
use crate::base::host::ProcessGroupGuard;
use crate::base::progress::ProgressReporter;
use crate::base::text::{printable, shell_quote};
use crate::guest::provider::CpuArchitecture;

/// The most lines of a build's output that an error message quotes.
const MAX_QUOTED_LINES: usize = 8;

const BUILD_TIMEOUT: Duration = Duration::from_hours(1);

/// How long output is still read after the shell has exited. There must be a limit, because a
/// daemon that the build started may never close the pipe.
const OUTPUT_GRACE_PERIOD: Duration = Duration::from_millis(500);

/// Phrases, in lower case, that a build prints when the machine is at fault and not the sources.
/// `error 127` is how make reports a missing program, and `dial tcp` starts a network error of
/// Go's.
const MACHINE_FAULT_PHRASES: [&str; 6] = [
    "no space left on device",
    "disk quota exceeded",
    "signal: killed",
    "cannot allocate memory",
    "error 127",
    "dial tcp",
];

/// Exit codes from this one up come from the shell and not from the build. 126 means that a program
/// could not start, 127 that it was not found, and over 128 that a signal killed it.
const FIRST_SHELL_ERROR_CODE: i32 = 126;

/// The fix that is suggested when the collector must be built and there is no command for that.
pub const COLLECTOR_COMMAND_ADVICE: &str = "set `collector_build_command` in config.yaml to the \
    commands that build the collector; the checkout's CONTRIBUTING.md and \
    beacon-sandbox/AGENTS.md list them. Or press B in the dashboard, which suggests them and \
    saves your answer";

/// Why a build produced no binary.
#[derive(Debug)]
pub enum BuildFailure {
    /// The build's commands ran, and failed because of the sources.
    Sources(UserError),
    /// The machine or our own code failed, which says nothing about the sources.
    Other(UserError),
}

impl BuildFailure {
    /// Transforms the error inside, and keeps the variant.
    #[must_use]
    pub fn map(self, transform: impl FnOnce(UserError) -> UserError) -> Self {
        match self {
            Self::Sources(error) => Self::Sources(transform(error)),
            Self::Other(error) => Self::Other(transform(error)),
        }
    }
}

impl From<UserError> for BuildFailure {
    fn from(error: UserError) -> Self {
        Self::Other(error)
    }
}

impl From<BuildFailure> for UserError {
    fn from(failure: BuildFailure) -> Self {
        match failure {
            BuildFailure::Sources(error) | BuildFailure::Other(error) => error,
        }
    }
}

/// The parts of a build's output that are kept to explain a failure.
#[derive(Debug, Default)]
pub struct BuildOutput {
    last_lines: VecDeque<String>,
    /// The first few errors of the Go compiler.
    compile_errors: Vec<String>,
    /// Whether any line contained one of the [`MACHINE_FAULT_PHRASES`].
    mentions_machine_fault: bool,
}

impl BuildOutput {
    /// Returns an error that quotes the Go compiler's errors, or `None` if it printed none.
    pub fn to_compile_error(&self) -> Option<UserError> {
        if self.compile_errors.is_empty() {
            return None;
        }
        let errors = self.compile_errors.join("\n");
        Some(
            UserError::new(format!("Beacon does not compile:\n{errors}"))
                .with_fix("fix the compile errors"),
        )
    }

    /// Takes in the next line that a build in `build_folder` has printed.
    fn add_line(&mut self, line: String, build_folder: &Path) {
        let lowercase_line = line.to_lowercase();
        self.mentions_machine_fault |= MACHINE_FAULT_PHRASES
            .iter()
            .any(|phrase| lowercase_line.contains(phrase));

        if self.compile_errors.len() < MAX_QUOTED_LINES
            && let Some(compile_error) = parse_compile_error(&line, build_folder)
        {
            self.compile_errors.push(compile_error);
        }

        if self.last_lines.len() == MAX_QUOTED_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line);
    }
}

/// Recognises a Go compiler error, `FILE.go:LINE:COLUMN: MESSAGE`, and returns it with a shorter
/// path. Returns `None` for any other line.
///
/// The path is relative to wherever Go ran, so `build_folder` and any leading `../` are removed.
fn parse_compile_error(line: &str, build_folder: &Path) -> Option<String> {
    let (path_stem, position_and_message) = line.trim().split_once(".go:")?;
    let (position, _message) = position_and_message.split_once(": ")?;
    let is_position = position.chars().all(|c| c.is_ascii_digit() || c == ':');
    if path_stem.contains(' ') || !is_position {
        return None;
    }

    let short_stem = Path::new(path_stem)
        .strip_prefix(build_folder)
        .ok()
        .and_then(Path::to_str)
        .unwrap_or(path_stem)
        .trim_start_matches(['.', '/']);
    Some(format!("{short_stem}.go:{position_and_message}"))
}

/// A shell command that builds one of Beacon's programs. It is displayed as a line that the user
/// can paste into a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildRecipe {
    /// The folder in which the script runs.
    pub(super) folder: PathBuf,
    /// The text that is passed to `sh -c`.
    pub(super) script: String,
    /// Environment variables, as names and values, that are added to the user's own.
    pub env_vars: Vec<(&'static str, String)>,
}

impl fmt::Display for BuildRecipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.folder.to_string_lossy();
        write!(f, "cd {} && {}", shell_quote(&folder), self.script)
    }
}

impl BuildRecipe {
    /// Returns the recipe for one program of a checkout. Returns `None` for the collector if there
    /// is no `collector_command`.
    pub fn for_program(
        checkout: &BeaconCheckout,
        program: BeaconProgram,
        arch: CpuArchitecture,
        collector_command: Option<&str>,
    ) -> Option<Self> {
        let recipe = match program {
            BeaconProgram::Cli => Self {
                folder: checkout.root.join("cli/beacon"),
                script: format!("make build-linux-{arch}"),
                env_vars: Vec::new(),
            },
            BeaconProgram::Collector => Self {
                folder: checkout.root.clone(),
                script: collector_command?.to_owned(),
                env_vars: Vec::new(),
            },
        };
        Some(recipe)
    }

    /// Runs the script, and reports each line of its output to `progress`. The build's processes
    /// are killed if it times out or the future is dropped.
    pub async fn run(&self, progress: &ProgressReporter) -> Result<BuildOutput, BuildFailure> {
        progress.report_line(format!("$ {self}"));
        let mut shell = Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("exec 2>&1\n{}", self.script))
            .current_dir(&self.folder)
            .envs(self.env_vars.clone())
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let (mut child, process_group) =
            ProcessGroupGuard::spawn(&mut shell).context(format!("cannot run `{self}`"))?;

        let mut output = BuildOutput::default();
        let exit = self.wait_for_exit(&mut child, &mut output, progress);
        let Ok(wait_result) = timeout(BUILD_TIMEOUT, exit).await else {
            let error = UserError::new(format!("`{}` did not end within an hour", self.script))
                .with_fix(format!("run it by hand to see where it hangs: {self}"));
            return Err(BuildFailure::Other(error));
        };
        let status = wait_result.context(format!("cannot wait for `{self}`"))?;
        // The build has ended by itself, so any daemon that it started is left running.
        process_group.disarm();

        if status.success() {
            Ok(output)
        } else {
            Err(self.explain_failure(status, output))
        }
    }

    /// Waits for the shell to exit, and meanwhile reads what it prints into `output`.
    async fn wait_for_exit(
        &self,
        child: &mut Child,
        output: &mut BuildOutput,
        progress: &ProgressReporter,
    ) -> io::Result<ExitStatus> {
        let stdout = child.stdout.take();
        let mut reading = pin!(self.read_output(stdout, output, progress));
        tokio::select! {
            () = &mut reading => {}
            _ = child.wait() => {
                let _ = timeout(OUTPUT_GRACE_PERIOD, reading).await;
            }
        }
        child.wait().await
    }

    async fn read_output(
        &self,
        stdout: Option<ChildStdout>,
        output: &mut BuildOutput,
        progress: &ProgressReporter,
    ) {
        let Some(stdout) = stdout else { return };
        let mut lines = BufReader::new(stdout).split(b'\n');
        while let Ok(Some(bytes)) = lines.next_segment().await {
            let line = printable(&String::from_utf8_lossy(&bytes));
            progress.report_line(line.clone());
            output.add_line(line, &self.folder);
        }
    }

    /// Decides whether the sources or the machine made a build fail, and quotes the relevant
    /// output.
    fn explain_failure(&self, status: ExitStatus, output: BuildOutput) -> BuildFailure {
        let was_killed_or_not_started = status
            .code()
            .is_none_or(|code| code >= FIRST_SHELL_ERROR_CODE);
        let is_machine_fault = output.mentions_machine_fault || was_killed_or_not_started;
        if !is_machine_fault && let Some(error) = output.to_compile_error() {
            return BuildFailure::Sources(error);
        }

        let last_lines = Vec::from(output.last_lines).join("\n    ");
        let message = format!("`{}` failed ({status}):\n    {last_lines}", self.script);
        let error = UserError::new(message).with_fix(format!(
            "fix the errors above, until this command works: {self}"
        ));
        if is_machine_fault {
            BuildFailure::Other(error)
        } else {
            BuildFailure::Sources(error)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run_script(script: &str) -> Result<BuildOutput, BuildFailure> {
        let recipe = BuildRecipe {
            folder: "/".into(),
            script: script.to_owned(),
            env_vars: Vec::new(),
        };
        recipe.run(&ProgressReporter::silent()).await
    }

    #[tokio::test]
    async fn a_compile_error_is_reported_by_its_file_and_line() {
        let script =
            "echo '# a/package'; echo '../exporter/writer.go:12:2: undefined: x'; seq 20; false";
        let result = run_script(script).await;
        let Err(BuildFailure::Sources(error)) = result else {
            panic!("{result:?}")
        };
        assert_eq!(
            error.what,
            "Beacon does not compile:\nexporter/writer.go:12:2: undefined: x"
        );
    }

    #[tokio::test]
    async fn a_fault_of_the_machine_is_not_blamed_on_the_sources() {
        let scripts = [
            "no-such-program",
            "kill -KILL $$",
            "echo 'a.go:1:1: write: No space left on device'; false",
        ];
        for script in scripts {
            let result = run_script(script).await;
            assert!(matches!(result, Err(BuildFailure::Other(_))), "{script}");
        }
    }

    #[tokio::test]
    async fn a_daemon_that_keeps_the_output_open_is_not_waited_for() {
        // The daemon lives until this folder is dropped, which is after the build has ended.
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "(while test -d '{}'; do sleep 0.1; done) & echo built",
            folder.path().display()
        );
        assert_eq!(run_script(&script).await.unwrap().last_lines, ["built"]);
    }
}
