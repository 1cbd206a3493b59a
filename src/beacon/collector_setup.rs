//! Helps a user who has no command for building Beacon's collector, either by finding the commands
//! in the checkout's documentation or by downloading a released collector into the checkout.

use std::fs::File;
use std::path::Path;

use super::checkout::BeaconCheckout;
use super::release::{BeaconRelease, UnpackedRelease};
use super::{BeaconProgram, provenance};
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::base::error::{ErrorContext, Result};
use crate::base::file::read_text;
use crate::base::progress::ProgressReporter;
use crate::guest::provider::CpuArchitecture;

/// The documents of a checkout that may say how to build the collector, in the order of search.
const GUIDE_PATHS: [&str; 4] = [
    "beacon-sandbox/AGENTS.md",
    "CONTRIBUTING.md",
    "AGENTS.md",
    "collector-builder/README.md",
];

/// The commands for building the collector, as a checkout's documentation gives them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CollectorBuildInstructions {
    /// The document's path in the checkout and the line number of the commands, or `None` if no
    /// commands were found.
    pub location: Option<(&'static str, usize)>,
    /// The lines of the commands, without comments and blank lines.
    pub lines: Vec<String>,
}

impl CollectorBuildInstructions {
    /// Returns the first Markdown code block in the checkout's guides that mentions `builder.yaml`,
    /// the configuration of the tool that builds the collector. The result is empty if there is no
    /// such block.
    pub fn find(checkout: &BeaconCheckout) -> Self {
        GUIDE_PATHS
            .into_iter()
            .find_map(|guide_path| Self::find_in_guide(checkout, guide_path))
            .unwrap_or_default()
    }

    fn find_in_guide(checkout: &BeaconCheckout, guide_path: &'static str) -> Option<Self> {
        let text = read_text(&checkout.root.join(guide_path)).ok()?;
        // Every second piece between the fences is the inside of a code block.
        let mut code_blocks = text.split("```").skip(1).step_by(2);
        let block = code_blocks.find(|block| block.contains("builder.yaml"))?;
        let block_start = text.find(block)?;
        let line_number = text[..block_start].lines().count() + 1;

        // The block's first line is the name of its language.
        let lines = block
            .lines()
            .skip(1)
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(str::to_owned)
            .collect();
        Some(Self {
            location: Some((guide_path, line_number)),
            lines,
        })
    }

    /// Joins the lines into one shell command, which also works in a fresh copy of the sources.
    pub fn to_shell_command(&self) -> String {
        let commands: Vec<String> = self
            .lines
            .iter()
            .map(|line| prepend_mkdir_to_copy(line))
            .collect();
        // A line that ends in a backslash continues on the next one, with no `&&` between them.
        commands.join(" && ").replace("\\ && ", "")
    }
}

/// Makes a `cp` command create its destination folder first: `cp a out/a` becomes
/// `mkdir -p out && cp a out/a`. Other commands are returned unchanged.
fn prepend_mkdir_to_copy(command: &str) -> String {
    if let Some(arguments) = command.strip_prefix("cp ")
        && let Some((before_file_name, _)) = arguments.rsplit_once('/')
    {
        let folder = before_file_name.rsplit(' ').next().unwrap_or_default();
        return format!("mkdir -p {folder} && {command}");
    }
    command.to_owned()
}

/// Puts the collector of the latest release into a checkout that has none. Fails, and replaces
/// nothing, if the checkout already has a collector that is not an empty file.
pub async fn download_collector(
    checkout: &BeaconCheckout,
    arch: CpuArchitecture,
    directories: &AppDirectories,
    progress: &ProgressReporter,
) -> Result<()> {
    let destination = checkout.binary_path(BeaconProgram::Collector, arch);
    let release = BeaconRelease::Latest
        .fetch(arch, directories, progress)
        .await?;
    cache::run_blocking(move || copy_collector(&release, &destination)).await
}

/// Copies the release's collector to `destination`, and writes a marker file beside it that names
/// the release.
fn copy_collector(release: &UnpackedRelease, destination: &Path) -> Result<()> {
    let source_path = release.folder.join(BeaconProgram::Collector.file_name());
    let mut source =
        File::open(&source_path).context(format!("cannot read {}", source_path.display()))?;
    let (temp_file, _) = cache::write_temp_executable(&mut source, destination)?;

    // An empty file is no collector, so it may be replaced. If it cannot be removed,
    // `persist_noclobber` fails and reports that.
    let is_empty_file = destination.metadata().is_ok_and(|file| file.len() == 0);
    if is_empty_file {
        let _ = std::fs::remove_file(destination);
    }
    temp_file
        .persist_noclobber(destination)
        .context(format!("cannot write {}", destination.display()))?;
    provenance::write_marker(destination, &release.tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suggested_command_makes_the_folder_that_it_copies_into() {
        let lines = ["make \\", "all", "cp out/a out/b/a"];
        let instructions = CollectorBuildInstructions {
            location: None,
            lines: lines.map(str::to_owned).into(),
        };
        assert_eq!(
            instructions.to_shell_command(),
            "make all && mkdir -p out/b && cp out/a out/b/a"
        );
    }
}
