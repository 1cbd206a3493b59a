//! Classifies the paths of a Beacon checkout as sources, build outputs or irrelevant files.
//!
//! Only names are considered, so the files need not exist. All paths are relative to the checkout.

use std::path::Path;

use crate::beacon::BeaconProgram;

/// The path of the program that an agent's hooks call. The build of `beacon` writes it here, and
/// then embeds it.
pub const HOOKS_PROGRAM: &str = "cli/beacon/internal/embedded/hooks.bin";

/// The source folders in which a build also creates files.
pub const OUTPUT_FOLDERS: [&str; 4] = [
    "cli/beacon",
    "cli/beacon-hooks",
    "cli/beacon/internal/embedded",
    "collector-builder",
];

/// The folder that holds everything which the collector's build generates.
const COLLECTOR_OUTPUT_FOLDER: &str = "collector-builder/dist";

/// The paths of the programs that the Makefile builds, without any suffix for a platform.
const PROGRAM_PATH_PREFIXES: [&str; 2] = ["cli/beacon/beacon", "cli/beacon-hooks/beacon-hooks"];

/// Returns the folders whose files are compiled into a program. A `replace` directive in a `go.mod`
/// can add others, which are not listed here.
pub fn source_folders(program: BeaconProgram) -> &'static [&'static str] {
    match program {
        BeaconProgram::Cli => &["cli/beacon", "cli/beacon-hooks", "pkg"],
        BeaconProgram::Collector => &["collector-builder", "pkg/asymptoteobserve"],
    }
}

/// Whether a path looks like a source of the program. Use this for paths that git lists, whose
/// files may have been deleted.
pub fn may_be_source(program: BeaconProgram, path: &str) -> bool {
    let is_in_source_folder = source_folders(program)
        .iter()
        .any(|folder| Path::new(path).starts_with(folder));
    let has_excluded_component = path
        .split('/')
        .any(|name| is_never_built(name) || is_built_only_if_embedded(name));
    is_in_source_folder && !has_excluded_component && !is_build_output(path)
}

/// Whether Go reads a file of this name, which it does even if git ignores the file.
pub fn is_go_input(name: &str) -> bool {
    has_any_suffix(name, &[".go", ".mod", ".sum", ".s", ".c", ".h", ".syso"])
}

/// Whether this is the name of a hidden file, an editor's backup, a test, or code for a system
/// other than Linux.
pub fn is_never_built(name: &str) -> bool {
    name.starts_with(['.', '#'])
        || has_any_suffix(name, &["~", "_test.go", "_windows.go", "_darwin.go"])
}

/// Whether a file or folder of this name affects a build only if a `go:embed` line includes it.
pub fn is_built_only_if_embedded(name: &str) -> bool {
    ["dist", "testdata", "node_modules"].contains(&name)
        || has_any_suffix(name, &[".md", ".mdx", ".zip", ".tar.gz"])
}

/// Whether a build writes this path.
pub fn is_build_output(path: &str) -> bool {
    path == HOOKS_PROGRAM
        || Path::new(path).starts_with(COLLECTOR_OUTPUT_FOLDER)
        || PROGRAM_PATH_PREFIXES
            .iter()
            .any(|prefix| is_built_program(path, prefix))
}

/// Whether `path` is `prefix`, alone or with a suffix for a platform. Examples are `beacon`,
/// `beacon-linux-amd64` and `beacon-windows-amd64.exe`.
fn is_built_program(path: &str, prefix: &str) -> bool {
    let Some(suffix) = path.strip_prefix(prefix) else {
        return false;
    };
    let is_platform_suffix =
        suffix.starts_with('-') && !suffix.trim_end_matches(".exe").contains(['.', '/']);
    suffix.is_empty() || is_platform_suffix
}

pub fn has_any_suffix(name: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}
