//! Making a checkout's binaries, by its own Makefile and the user's own command.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};

use super::Part;
use super::checkout::Checkout;
use super::release::{Provenance, Release};
use crate::base::cache;
use crate::base::file::read_text;
use crate::base::host::ProcessGroup;
use crate::base::places::Places;
use crate::base::problem::{Context, Problem, Result};
use crate::base::progress::Progress;
use crate::base::text::{printable, shell_word};
use crate::sandbox::Arch;

const LINES_KEPT: usize = 8;
const GUIDES: [&str; 4] = ["beacon-sandbox/AGENTS.md", "CONTRIBUTING.md", "AGENTS.md", "collector-builder/README.md"];

pub const COLLECTOR_ADVICE: &str = "build the collector by the checkout's docs (CONTRIBUTING.md, and the commands in \
    beacon-sandbox/AGENTS.md); with that command in config.yaml as `collector_build_command`, `doctor --fix` and \
    `run --build` do it for you";

/// A shell command that builds a binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    folder: PathBuf,
    script: String,
    /// Added to the user's own.
    pub variables: Vec<(&'static str, String)>,
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cd {} && {}", shell_word(&self.folder.to_string_lossy()), self.script)
    }
}

impl Recipe {
    /// There is none for the collector unless the user has set one.
    pub fn of(checkout: &Checkout, part: Part, arch: Arch, collector_command: Option<&str>) -> Option<Self> {
        let (folder, script) = match part {
            Part::Cli => (checkout.root.join("cli/beacon"), format!("make build-linux-{arch}")),
            Part::Collector => (checkout.root.clone(), collector_command?.to_owned()),
        };
        Some(Self { folder, script, variables: Vec::new() })
    }

    /// A line in which Go names a file and a line. Its path is from wherever Go ran, so only its telling end is kept.
    fn compile_error(&self, line: &str) -> Option<String> {
        let (file, rest) = line.trim().split_once(".go:").filter(|(file, _)| !file.contains(' '))?;
        rest.split_once(": ").filter(|(place, _)| place.chars().all(|c| c.is_ascii_digit() || c == ':'))?;
        let file = Path::new(file).strip_prefix(&self.folder).ok().and_then(Path::to_str).unwrap_or(file);
        Some(format!("{}.go:{rest}", file.trim_start_matches(['.', '/'])))
    }

    pub async fn run(&self, progress: &Progress) -> Result<()> {
        progress.line(format!("$ {self}"));
        let mut shell = tokio::process::Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("exec 2>&1\n{}", self.script))
            .current_dir(&self.folder)
            .envs(self.variables.clone())
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        let (mut child, group) = ProcessGroup::spawn(&mut shell).context(format!("cannot run `{self}`"))?;
        let (mut last, mut errors) = (VecDeque::new(), Vec::new());
        if let Some(output) = child.stdout.take() {
            let mut lines = BufReader::new(output).split(b'\n');
            while let Ok(Some(line)) = lines.next_segment().await {
                let line = printable(&String::from_utf8_lossy(&line));
                progress.line(line.clone());
                errors.extend(self.compile_error(&line).filter(|_| errors.len() < LINES_KEPT));
                last.drain(..last.len().saturating_sub(LINES_KEPT - 1));
                last.push_back(line);
            }
        }
        let status = child.wait().await.context(format!("cannot wait for `{self}`"))?;
        group.release();
        if status.success() {
            return Ok(());
        }
        if !errors.is_empty() {
            return Err(Problem::new(format!("Beacon does not compile:\n{}", errors.join("\n"))).fix("correct that"));
        }
        Err(Problem::new(format!("`{}` failed ({status}):\n    {}", self.script, Vec::from(last).join("\n    ")))
            .fix(format!("correct what it reports, until this works: {self}")))
    }
}

/// Where a checkout says how its collector is built.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instructions {
    /// A file of the checkout, and a line in it.
    pub place: Option<(&'static str, usize)>,
    /// The commands there.
    pub lines: Vec<String>,
}

impl Instructions {
    /// The first block of code in the checkout's guides that runs the collector's builder.
    pub fn find(checkout: &Checkout) -> Self {
        let in_guide = |guide: &'static str| {
            let text = read_text(&checkout.root.join(guide)).ok()?;
            let block = text.split("```").skip(1).step_by(2).find(|block| block.contains("builder.yaml"))?;
            let line = text[..text.find(block)?].lines().count() + 1;
            let commands =
                block.lines().skip(1).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            Some(Self { place: Some((guide, line)), lines: commands.map(str::to_owned).collect() })
        };
        GUIDES.into_iter().find_map(in_guide).unwrap_or_default()
    }

    /// As one command, which also works in a fresh copy of the sources.
    pub fn command(&self) -> String {
        let with_its_folder = |line: &String| match line.strip_prefix("cp ").and_then(|words| words.rsplit_once('/')) {
            Some((start, _)) => format!("mkdir -p {} && {line}", start.rsplit(' ').next().unwrap_or(start)),
            None => line.clone(),
        };
        self.lines.iter().map(with_its_folder).collect::<Vec<_>>().join(" && ").replace("\\ && ", "")
    }
}

/// Puts the latest release's collector in a checkout that has none. One that is there stays.
pub async fn download_collector(checkout: &Checkout, arch: Arch, places: &Places, progress: &Progress) -> Result<()> {
    let destination = checkout.binary(Part::Collector, arch);
    let release = Release::Latest.obtain(arch, places, progress).await?;
    cache::blocking(move || {
        let source = release.folder.join(Part::Collector.file_name());
        let mut source = std::fs::File::open(&source).context(format!("cannot read {}", source.display()))?;
        let (draft, _) = cache::draft_executable(&mut source, &destination)?;
        if destination.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = std::fs::remove_file(&destination);
        }
        draft.persist_noclobber(&destination).context(format!("cannot write {}", destination.display()))?;
        Provenance::record(&destination, &release.tag)
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suggested_command_makes_the_folder_that_it_copies_into() {
        let lines = ["make \\", "all", "cp out/a out/b/a"].map(str::to_owned).into();
        assert_eq!(Instructions { place: None, lines }.command(), "make all && mkdir -p out/b && cp out/a out/b/a");
    }

    #[tokio::test]
    async fn a_compile_error_is_reported_by_its_file_and_line() {
        let script = "echo '# a/package'; echo '../exporter/writer.go:12:2: undefined: x'; seq 20; false".to_owned();
        let problem =
            Recipe { folder: "/".into(), script, variables: Vec::new() }.run(&Progress::silent()).await.unwrap_err();
        assert_eq!(problem.what, "Beacon does not compile:\nexporter/writer.go:12:2: undefined: x");
    }
}
