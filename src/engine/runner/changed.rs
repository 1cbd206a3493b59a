//! The scenarios, agents and paths that some changed files call for, going by their names. In doubt, all of them.

use std::path::Path;

use super::reach::Reach;
use crate::base::text::count;
use crate::format::scenario::{Entry, known_gaps};

/// What to run, and why.
pub struct Selection {
    pub entries: Vec<Entry>,
    pub reach: Reach,
    pub reason: String,
}

fn is_file_of(entry: &Entry, root: &Path, file: &str) -> bool {
    let Some(own) = entry.source.path() else {
        return false;
    };
    let payloads = entry.payload_names().into_iter();
    payloads
        .map(|name| own.with_file_name(name))
        .chain([own.to_owned()])
        .any(|path| path == root.join(file))
}

fn covers(entry: &Entry, root: &Path, file: &str) -> bool {
    entry.scenario.claims(file) || is_file_of(entry, root, file)
}

/// The files that none of these scenarios says that it tests. Gaps and mappings bear on them all.
pub fn unclaimed(entries: &[Entry], root: &Path, files: &[String]) -> Vec<String> {
    let is_standard = |file: &str| {
        [known_gaps::FOLDER, "mappings"]
            .iter()
            .any(|name| file.contains(&format!("scenarios/{name}/")))
    };
    files
        .iter()
        .filter(|file| !is_standard(file) && !entries.iter().any(|entry| covers(entry, root, file)))
        .cloned()
        .collect()
}

pub fn everything(entries: Vec<Entry>, doubt: &str) -> Selection {
    Selection {
        entries,
        reach: Reach::default(),
        reason: format!("{doubt}, so every scenario runs"),
    }
}

/// The `files` are relative to `root`, or absolute.
pub fn select(mut entries: Vec<Entry>, root: &Path, files: &[String]) -> Selection {
    if files.is_empty() {
        return everything(entries, "no source file changed");
    }
    let (mut reach, mut has_source) = (Reach::default(), false);
    for file in files {
        match entries.iter().find(|entry| is_file_of(entry, root, file)) {
            Some(entry) => reach.add_scenario(&entry.scenario),
            None => {
                reach.add_file(file);
                has_source = true;
            }
        }
    }
    if let Some(unclaimed) = files
        .iter()
        .find(|file| !entries.iter().any(|entry| covers(entry, root, file)))
    {
        return Selection {
            reach,
            ..everything(
                entries,
                &format!("no scenario lists {unclaimed} in its `paths`"),
            )
        };
    }
    // One that lists no paths might test anything.
    entries.retain(|entry| {
        (has_source && entry.scenario.paths.is_empty())
            || files.iter().any(|file| covers(entry, root, file))
    });
    Selection {
        reason: format!(
            "{} for {}",
            count(entries.len(), "scenario"),
            count(files.len(), "changed file")
        ),
        entries,
        reach,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::scenario::{Scenario, Source};

    fn picked(files: &[&str]) -> String {
        let entry = |(id, paths): (&str, &[&str])| Entry {
            scenario: Scenario {
                id: id.into(),
                paths: paths.iter().map(|&path| path.into()).collect(),
                ..Scenario::default()
            },
            source: Source::Shipped,
            text: String::new(),
        };
        let entries = [("a", &["rules/**"][..]), ("b", &["cli/**"]), ("c", &[])]
            .map(entry)
            .to_vec();
        let files: Vec<String> = files.iter().map(|&file| file.into()).collect();
        select(entries, Path::new("/beacon"), &files)
            .entries
            .iter()
            .map(|entry| entry.scenario.id.as_str())
            .collect()
    }

    #[test]
    fn a_file_that_no_scenario_lists_runs_everything() {
        assert_eq!(picked(&["rules/one/new.yaml"]), "ac");
        assert_eq!(picked(&["rules/one/new.yaml", "go.work"]), "abc");
        assert_eq!(picked(&[]), "abc");
    }
}
