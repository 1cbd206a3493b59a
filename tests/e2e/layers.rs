//! Imports point downwards through the layers of docs/architecture.md.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Tested, named_trials};

/// From the top. A module may use those in later rows, and none in its own.
const LAYERS: [&[&str]; 14] = [
    &["cli"],
    &["tui"],
    &["runner", "doctor"],
    &["config"],
    &["choices"],
    &["agent", "beacon"],
    &["sandbox", "report"],
    &["judge"],
    &["store"],
    &["event"],
    &["scenario"],
    &["cache", "net"],
    &["host", "places", "progress", "secret", "text"],
    &["problem"],
];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![imports_point_downwards]
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().flat_map(|entry| sources(&entry.path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|ending| *ending == "rs").map(|_| path.to_owned())),
    }
}

fn imports_point_downwards() -> Tested {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let depth = |module: &str| {
        LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("`{module}` has no layer"))
    };
    let import = Regex::new(r"\bcrate::(?:(\w+)|\{([^;]*)\};)").expect("a pattern");
    let mut upwards = Vec::new();
    for file in sources(&root) {
        let relative = file.strip_prefix(&root).expect("a source").with_extension("");
        let module = relative.iter().next().and_then(|first| first.to_str()).expect("a module");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let text = std::fs::read_to_string(&file).expect("a source");
        let lists = import.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2)));
        let used = lists.flat_map(|list| list.as_str().split(',')).filter_map(|item| item.trim().split("::").next());
        upwards.extend(
            used.filter(|used| !["", module].contains(used) && depth(used) <= depth(module))
                .map(|used| format!("{} uses {used}", relative.display())),
        );
        if module != "tui" && text.contains("ratatui") {
            upwards.push(format!("{} uses ratatui", relative.display()));
        }
    }
    assert_eq!(upwards, [""; 0]);
    Ok(())
}
