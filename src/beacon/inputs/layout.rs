//! Which paths of a checkout are sources and which are left by a build, going by their names.

use std::path::Path;

use crate::beacon::BeaconProgram;

/// Where the build of `beacon` leaves the hook program that it embeds.
pub const HOOKS_PROGRAM: &str = "cli/beacon/internal/embedded/hooks.bin";
/// The folders of sources in which a build creates files.
pub const OUTPUT_FOLDERS: [&str; 4] = [
    "cli/beacon",
    "cli/beacon-hooks",
    "cli/beacon/internal/embedded",
    "collector-builder",
];
const COLLECTOR_OUTPUT: &str = "collector-builder/dist";
const PROGRAM_PREFIXES: [&str; 2] = ["cli/beacon/beacon", "cli/beacon-hooks/beacon-hooks"];

/// The folders whose files go into a binary. A `replace` in a `go.mod` can add more.
pub fn source_folders(part: BeaconProgram) -> &'static [&'static str] {
    match part {
        BeaconProgram::Cli => &["cli/beacon", "cli/beacon-hooks", "pkg"],
        BeaconProgram::Collector => &["collector-builder", "pkg/asymptoteobserve"],
    }
}

/// For a path that git gives, whose file may be gone.
pub fn may_be_source(part: BeaconProgram, path: &str) -> bool {
    source_folders(part)
        .iter()
        .any(|folder| Path::new(path).starts_with(folder))
        && !path
            .split('/')
            .any(|name| is_never_built(name) || is_built_only_if_embedded(name))
        && !is_build_output(path)
}

/// Go reads these whether or not git ignores them.
pub fn is_go_input(name: &str) -> bool {
    has_ending(name, &[".go", ".mod", ".sum", ".s", ".c", ".h", ".syso"])
}

/// Hidden files, editors' backups, tests, and code for other systems.
pub fn is_never_built(name: &str) -> bool {
    name.starts_with(['.', '#'])
        || has_ending(name, &["~", "_test.go", "_windows.go", "_darwin.go"])
}

pub fn is_built_only_if_embedded(name: &str) -> bool {
    ["dist", "testdata", "node_modules"].contains(&name)
        || has_ending(name, &[".md", ".mdx", ".zip", ".tar.gz"])
}

pub fn is_build_output(path: &str) -> bool {
    // Such as `beacon`, `beacon-linux-amd64` and `beacon-windows-amd64.exe`.
    let is_program = |prefix: &&str| match path.strip_prefix(prefix) {
        Some(rest) => {
            rest.is_empty()
                || (rest.starts_with('-') && !rest.trim_end_matches(".exe").contains(['.', '/']))
        }
        None => false,
    };
    path == HOOKS_PROGRAM
        || Path::new(path).starts_with(COLLECTOR_OUTPUT)
        || PROGRAM_PREFIXES.iter().any(is_program)
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
