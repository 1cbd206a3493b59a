//! Tests that the manual, which is the Markdown documentation, agrees with the program.
//!
//! `reference` generates the pages in `docs/reference`. The other modules check the examples and
//! the links of the pages that are written by hand, and the flags that earlier manuals promised.

mod examples;
mod links;
mod reference;
mod released_flags;

use std::path::{Path, PathBuf};

const REPOSITORY_ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Returns the absolute form of a path that is either absolute or relative to the repository.
fn repository_path(path: impl AsRef<Path>) -> PathBuf {
    Path::new(REPOSITORY_ROOT).join(path)
}

fn read_file(path: impl AsRef<Path>) -> String {
    let path = repository_path(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Returns the files with this extension in a folder of the repository and below it, sorted.
fn files_under(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in repository_path(folder).read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Returns the path of every page of the manual.
fn all_pages() -> Vec<PathBuf> {
    let pages_outside_docs = [
        "README.md",
        "AGENTS.md",
        "CONTRIBUTING.md",
        "CHANGELOG.md",
        "skill/SKILL.md",
    ];
    let mut pages = files_under("docs", "md");
    pages.extend(pages_outside_docs.map(repository_path));
    pages
}
