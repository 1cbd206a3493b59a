//! The scenarios, agents and paths that some changed files call for, going by their names. In doubt, all of them.

use std::path::Path;

use super::change_impact::ChangeImpact;
use crate::base::text::pluralize;
use crate::format::scenario::{ScenarioEntry, known_gaps};

/// What to run, and why.
pub struct ChangeSelection {
    pub entries: Vec<ScenarioEntry>,
    pub affected: ChangeImpact,
    pub reason: String,
}

fn is_file_of(entry: &ScenarioEntry, root: &Path, file: &str) -> bool {
    let Some(own) = entry.source.path() else {
        return false;
    };
    let payloads = entry.payload_file_names().into_iter();
    payloads
        .map(|name| own.with_file_name(name))
        .chain([own.to_owned()])
        .any(|path| path == root.join(file))
}

fn covers(entry: &ScenarioEntry, root: &Path, file: &str) -> bool {
    entry.scenario.covers_source_file(file) || is_file_of(entry, root, file)
}

/// The files that none of these scenarios says that it tests. Gaps and mappings bear on them all.
pub fn uncovered_files(entries: &[ScenarioEntry], root: &Path, files: &[String]) -> Vec<String> {
    let is_standard = |file: &str| {
        [known_gaps::GAPS_FOLDER, "mappings"]
            .iter()
            .any(|name| file.contains(&format!("scenarios/{name}/")))
    };
    files
        .iter()
        .filter(|file| !is_standard(file) && !entries.iter().any(|entry| covers(entry, root, file)))
        .cloned()
        .collect()
}

pub fn select_all(entries: Vec<ScenarioEntry>, doubt: &str) -> ChangeSelection {
    ChangeSelection {
        entries,
        affected: ChangeImpact::default(),
        reason: format!("{doubt}, so every scenario runs"),
    }
}

/// The `files` are relative to `root`, or absolute.
pub fn select_for_changes(
    mut entries: Vec<ScenarioEntry>,
    root: &Path,
    files: &[String],
) -> ChangeSelection {
    if files.is_empty() {
        return select_all(entries, "no source file changed");
    }
    let (mut reach, mut has_source) = (ChangeImpact::default(), false);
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
        return ChangeSelection {
            affected: reach,
            ..select_all(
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
    ChangeSelection {
        reason: format!(
            "{} for {}",
            pluralize(entries.len(), "scenario"),
            pluralize(files.len(), "changed file")
        ),
        entries,
        affected: reach,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::scenario::{Scenario, ScenarioSource};

    fn picked(files: &[&str]) -> String {
        let entry = |(id, paths): (&str, &[&str])| ScenarioEntry {
            scenario: Scenario {
                id: id.into(),
                paths: paths.iter().map(|&path| path.into()).collect(),
                ..Scenario::default()
            },
            source: ScenarioSource::Shipped,
            text: String::new(),
        };
        let entries = [("a", &["rules/**"][..]), ("b", &["cli/**"]), ("c", &[])]
            .map(entry)
            .to_vec();
        let files: Vec<String> = files.iter().map(|&file| file.into()).collect();
        select_for_changes(entries, Path::new("/beacon"), &files)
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
