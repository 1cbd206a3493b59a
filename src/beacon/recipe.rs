//! Making a checkout's binaries, by its own Makefile and the user's own command.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStdout;
use tokio::time::timeout;

use super::BeaconProgram;
use super::checkout::BeaconCheckout;
use super::release::{BeaconRelease, ProvenanceMarker};
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::read_text;
use crate::base::host::ProcessGroupGuard;
use crate::base::progress::ProgressReporter;
use crate::base::text::{printable, shell_quote};
use crate::guest::provider::CpuArchitecture;

const LINES_KEPT: usize = 8;
const GUIDES: [&str; 4] = [
    "beacon-sandbox/AGENTS.md",
    "CONTRIBUTING.md",
    "AGENTS.md",
    "collector-builder/README.md",
];

const BUILD_TIMEOUT: Duration = Duration::from_hours(1);
/// How long output is still read after the shell has ended. A daemon that it started may never close the pipe.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// What a build prints when the machine is at fault, and not the sources.
const MACHINE_FAULTS: [&str; 6] = [
    "no space left on device",
    "disk quota exceeded",
    "signal: killed",
    "cannot allocate memory",
    "error 127",
    "dial tcp",
];
/// A shell's exit codes from here on mean that a program was not found, could not start or was killed.
const FIRST_SHELL_CODE: i32 = 126;

pub const COLLECTOR_COMMAND_ADVICE: &str = "set `collector_build_command` in config.yaml to the commands that build the \
    collector, which are in the checkout's CONTRIBUTING.md and beacon-sandbox/AGENTS.md. In the dashboard, B offers \
    them and saves your answer";

/// Why a build gave no binary.
#[derive(Debug)]
pub enum BuildFailure {
    /// The build's commands ran, and failed on these sources.
    Sources(UserError),
    /// Our own failure or the machine's, which says nothing of the sources.
    Other(UserError),
}

impl BuildFailure {
    #[must_use]
    pub fn map(self, change: impl FnOnce(UserError) -> UserError) -> Self {
        match self {
            Self::Sources(problem) => Self::Sources(change(problem)),
            Self::Other(problem) => Self::Other(change(problem)),
        }
    }
}

impl From<UserError> for BuildFailure {
    fn from(problem: UserError) -> Self {
        Self::Other(problem)
    }
}

impl From<BuildFailure> for UserError {
    fn from(failure: BuildFailure) -> Self {
        let (BuildFailure::Sources(problem) | BuildFailure::Other(problem)) = failure;
        problem
    }
}

/// What is kept of a build's output.
#[derive(Debug, Default)]
pub struct BuildOutput {
    last_lines: VecDeque<String>,
    compile_errors: Vec<String>,
    blames_machine: bool,
}

impl BuildOutput {
    pub fn to_compile_error(&self) -> Option<UserError> {
        let errors = self.compile_errors.join("\n");
        (!errors.is_empty()).then(|| {
            UserError::new(format!("Beacon does not compile:\n{errors}")).with_fix("correct that")
        })
    }
}

/// A shell command that builds a binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildRecipe {
    pub(super) folder: PathBuf,
    pub(super) script: String,
    /// Added to the user's own.
    pub env_vars: Vec<(&'static str, String)>,
}

impl std::fmt::Display for BuildRecipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "cd {} && {}",
            shell_quote(&self.folder.to_string_lossy()),
            self.script
        )
    }
}

impl BuildRecipe {
    /// There is none for the collector unless the user has set one.
    pub fn for_program(
        checkout: &BeaconCheckout,
        part: BeaconProgram,
        arch: CpuArchitecture,
        collector_command: Option<&str>,
    ) -> Option<Self> {
        let (folder, script) = match part {
            BeaconProgram::Cli => (
                checkout.root.join("cli/beacon"),
                format!("make build-linux-{arch}"),
            ),
            BeaconProgram::Collector => (checkout.root.clone(), collector_command?.to_owned()),
        };
        Some(Self {
            folder,
            script,
            env_vars: Vec::new(),
        })
    }

    /// A line in which Go names a file and a line. Its path is from wherever Go ran, so only its telling end is kept.
    fn compile_error(&self, line: &str) -> Option<String> {
        let (file, rest) = line
            .trim()
            .split_once(".go:")
            .filter(|(file, _)| !file.contains(' '))?;
        rest.split_once(": ")
            .filter(|(place, _)| place.chars().all(|c| c.is_ascii_digit() || c == ':'))?;
        let file = Path::new(file)
            .strip_prefix(&self.folder)
            .ok()
            .and_then(Path::to_str)
            .unwrap_or(file);
        Some(format!("{}.go:{rest}", file.trim_start_matches(['.', '/'])))
    }

    pub async fn run(&self, progress: &ProgressReporter) -> Result<BuildOutput, BuildFailure> {
        progress.report_line(format!("$ {self}"));
        let mut shell = tokio::process::Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("exec 2>&1\n{}", self.script))
            .current_dir(&self.folder)
            .envs(self.env_vars.clone())
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let (mut child, group) =
            ProcessGroupGuard::spawn(&mut shell).context(format!("cannot run `{self}`"))?;
        let mut output = BuildOutput::default();
        let stdout = child.stdout.take();
        let until_exit = async {
            let mut reading = pin!(self.read_output(stdout, &mut output, progress));
            tokio::select! {
                () = &mut reading => {}
                _ = child.wait() => drop(timeout(LAST_OUTPUT, reading).await),
            }
            child.wait().await
        };
        let overdue = |_| {
            UserError::new(format!("`{}` did not end within an hour", self.script))
                .with_fix(format!("see what it waits for: {self}"))
        };
        let status = timeout(BUILD_TIMEOUT, until_exit)
            .await
            .map_err(overdue)?
            .context(format!("cannot wait for `{self}`"))?;
        group.disarm();
        if status.success() {
            Ok(output)
        } else {
            Err(self.failure(status, output))
        }
    }

    async fn read_output(
        &self,
        stdout: Option<ChildStdout>,
        output: &mut BuildOutput,
        progress: &ProgressReporter,
    ) {
        let Some(stdout) = stdout else { return };
        let mut lines = BufReader::new(stdout).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = printable(&String::from_utf8_lossy(&line));
            progress.report_line(line.clone());
            output.blames_machine |= MACHINE_FAULTS
                .iter()
                .any(|words| line.to_lowercase().contains(words));
            if output.compile_errors.len() < LINES_KEPT {
                output.compile_errors.extend(self.compile_error(&line));
            }
            if output.last_lines.len() == LINES_KEPT {
                output.last_lines.pop_front();
            }
            output.last_lines.push_back(line);
        }
    }

    fn failure(&self, status: ExitStatus, output: BuildOutput) -> BuildFailure {
        let is_machines_fault =
            output.blames_machine || status.code().is_none_or(|code| code >= FIRST_SHELL_CODE);
        if !is_machines_fault && let Some(problem) = output.to_compile_error() {
            return BuildFailure::Sources(problem);
        }
        let last_lines = Vec::from(output.last_lines).join("\n    ");
        let problem = UserError::new(format!(
            "`{}` failed ({status}):\n    {last_lines}",
            self.script
        ))
        .with_fix(format!("correct what it reports, until this works: {self}"));
        if is_machines_fault {
            BuildFailure::Other(problem)
        } else {
            BuildFailure::Sources(problem)
        }
    }
}

/// Where a checkout says how its collector is built.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CollectorBuildInstructions {
    /// A file of the checkout, and a line in it.
    pub location: Option<(&'static str, usize)>,
    /// The commands there.
    pub lines: Vec<String>,
}

impl CollectorBuildInstructions {
    /// The first block of code in the checkout's guides that runs the collector's builder.
    pub fn find(checkout: &BeaconCheckout) -> Self {
        let in_guide = |guide: &'static str| {
            let text = read_text(&checkout.root.join(guide)).ok()?;
            let block = text
                .split("```")
                .skip(1)
                .step_by(2)
                .find(|block| block.contains("builder.yaml"))?;
            let line = text[..text.find(block)?].lines().count() + 1;
            let commands = block
                .lines()
                .skip(1)
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            Some(Self {
                location: Some((guide, line)),
                lines: commands.map(str::to_owned).collect(),
            })
        };
        GUIDES.into_iter().find_map(in_guide).unwrap_or_default()
    }

    /// As one command, which also works in a fresh copy of the sources.
    pub fn to_shell_command(&self) -> String {
        let with_its_folder = |line: &String| match line
            .strip_prefix("cp ")
            .and_then(|words| words.rsplit_once('/'))
        {
            Some((start, _)) => format!(
                "mkdir -p {} && {line}",
                start.rsplit(' ').next().unwrap_or(start)
            ),
            None => line.clone(),
        };
        self.lines
            .iter()
            .map(with_its_folder)
            .collect::<Vec<_>>()
            .join(" && ")
            .replace("\\ && ", "")
    }
}

/// Puts the latest release's collector in a checkout that has none. One that is there stays.
pub async fn download_collector(
    checkout: &BeaconCheckout,
    arch: CpuArchitecture,
    places: &AppDirectories,
    progress: &ProgressReporter,
) -> Result<()> {
    let destination = checkout.binary_path(BeaconProgram::Collector, arch);
    let release = BeaconRelease::Latest.fetch(arch, places, progress).await?;
    cache::run_blocking(move || {
        let source = release.folder.join(BeaconProgram::Collector.file_name());
        let mut source =
            std::fs::File::open(&source).context(format!("cannot read {}", source.display()))?;
        let (draft, _) = cache::write_temp_executable(&mut source, &destination)?;
        if destination.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = std::fs::remove_file(&destination);
        }
        draft
            .persist_noclobber(&destination)
            .context(format!("cannot write {}", destination.display()))?;
        ProvenanceMarker::write(&destination, &release.tag)
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suggested_command_makes_the_folder_that_it_copies_into() {
        let lines = ["make \\", "all", "cp out/a out/b/a"]
            .map(str::to_owned)
            .into();
        assert_eq!(
            CollectorBuildInstructions {
                location: None,
                lines
            }
            .to_shell_command(),
            "make all && mkdir -p out/b && cp out/a out/b/a"
        );
    }

    async fn run(script: &str) -> Result<BuildOutput, BuildFailure> {
        BuildRecipe {
            folder: "/".into(),
            script: script.to_owned(),
            env_vars: Vec::new(),
        }
        .run(&ProgressReporter::silent())
        .await
    }

    #[tokio::test]
    async fn a_compile_error_is_reported_by_its_file_and_line() {
        let failure = run(
            "echo '# a/package'; echo '../exporter/writer.go:12:2: undefined: x'; seq 20; false",
        )
        .await;
        let Err(BuildFailure::Sources(problem)) = failure else {
            panic!("{failure:?}")
        };
        assert_eq!(
            problem.what,
            "Beacon does not compile:\nexporter/writer.go:12:2: undefined: x"
        );
    }

    #[tokio::test]
    async fn a_fault_of_the_machine_is_not_blamed_on_the_sources() {
        for script in [
            "no-such-program",
            "kill -KILL $$",
            "echo 'a.go:1:1: write: No space left on device'; false",
        ] {
            assert!(
                matches!(run(script).await, Err(BuildFailure::Other(_))),
                "{script}"
            );
        }
    }

    #[tokio::test]
    async fn a_daemon_that_keeps_the_output_open_is_not_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        // It lives until the folder is dropped, which is after the build has ended.
        let script = format!(
            "(while test -d '{}'; do sleep 0.1; done) & echo built",
            folder.path().display()
        );
        assert_eq!(run(&script).await.unwrap().last_lines, ["built"]);
    }
}
