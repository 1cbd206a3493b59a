//! Selects the scenarios, agents and collection modes that are needed to test a set of changed
//! files, based on the files' paths. When in doubt, every scenario is selected.
//!
//! A scenario covers a file if the file matches the scenario's `paths`, or is one of its own files.
//! A collection mode is a way of running Beacon: under `beacon ci exec`, or installed for a user or
//! for the system.

use std::path::Path;

use super::change_impact::ChangeImpact;
use crate::base::text::pluralize;
use crate::format::scenario::{ScenarioEntry, known_gaps};

/// What to run for a set of changed files, and why.
pub struct ChangeSelection {
    /// The scenarios to run.
    pub entries: Vec<ScenarioEntry>,
    /// The agents and collection modes to run them with.
    pub affected: ChangeImpact,
    /// An explanation of the selection, for the user.
    pub reason: String,
}

/// Selects every scenario. `cause` says why the selection cannot be narrowed.
pub fn select_all(entries: Vec<ScenarioEntry>, cause: &str) -> ChangeSelection {
    ChangeSelection {
        entries,
        affected: ChangeImpact::default(),
        reason: format!("{cause}, so every scenario runs"),
    }
}

/// Selects the scenarios that cover the changed `files`, which are absolute or relative to `root`.
/// Every scenario is selected if nothing changed, or if some file is covered by none. If a source
/// file changed, the scenarios that list no `paths` are selected too.
pub fn select_for_changes(
    mut entries: Vec<ScenarioEntry>,
    root: &Path,
    files: &[String],
) -> ChangeSelection {
    if files.is_empty() {
        return select_all(entries, "no source file changed");
    }

    let mut affected = ChangeImpact::default();
    let mut has_source_change = false;
    for file in files {
        let owner = entries
            .iter()
            .find(|entry| is_scenario_file(entry, root, file));
        if let Some(entry) = owner {
            affected.add_scenario(&entry.scenario);
        } else {
            affected.add_file(file);
            has_source_change = true;
        }
    }

    let uncovered_file = files
        .iter()
        .find(|file| !is_covered_by_any(&entries, root, file));
    if let Some(file) = uncovered_file {
        let cause = format!("no scenario lists {file} in its `paths`");
        return ChangeSelection {
            affected,
            ..select_all(entries, &cause)
        };
    }

    entries.retain(|entry| {
        // A scenario that lists no `paths` might test any source file.
        let may_cover_anything = has_source_change && entry.scenario.paths.is_empty();
        may_cover_anything || files.iter().any(|file| is_covered_by(entry, root, file))
    });
    let reason = format!(
        "{} for {}",
        pluralize(entries.len(), "scenario"),
        pluralize(files.len(), "changed file")
    );
    ChangeSelection {
        entries,
        affected,
        reason,
    }
}

/// Returns the `files` that none of these scenarios covers. The files of gaps (known faults) and of
/// mappings (intended changes of a field) are never returned, because they apply to every scenario.
pub fn uncovered_files(entries: &[ScenarioEntry], root: &Path, files: &[String]) -> Vec<String> {
    files
        .iter()
        .filter(|file| !is_gap_or_mapping_file(file) && !is_covered_by_any(entries, root, file))
        .cloned()
        .collect()
}

fn is_gap_or_mapping_file(file: &str) -> bool {
    [known_gaps::GAPS_FOLDER, "mappings"]
        .iter()
        .any(|folder| file.contains(&format!("scenarios/{folder}/")))
}

fn is_covered_by_any(entries: &[ScenarioEntry], root: &Path, file: &str) -> bool {
    entries.iter().any(|entry| is_covered_by(entry, root, file))
}

/// Whether `file` matches the scenario's `paths`, or is one of the scenario's own files.
fn is_covered_by(entry: &ScenarioEntry, root: &Path, file: &str) -> bool {
    entry.scenario.covers_source_file(file) || is_scenario_file(entry, root, file)
}

/// Whether `file` is the scenario's YAML file, or one of the payload files beside it, which hold
/// ready-made hook inputs or telemetry.
fn is_scenario_file(entry: &ScenarioEntry, root: &Path, file: &str) -> bool {
    let Some(scenario_path) = entry.source.path() else {
        return false;
    };
    let path = root.join(file);
    let is_payload = entry
        .payload_file_names()
        .into_iter()
        .any(|name| scenario_path.with_file_name(name) == path);
    is_payload || scenario_path == path
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::scenario::{Scenario, ScenarioSource};

    fn scenario_covering(id: &str, paths: &[&str]) -> ScenarioEntry {
        ScenarioEntry {
            scenario: Scenario {
                id: id.into(),
                paths: paths.iter().map(|&path| path.into()).collect(),
                ..Scenario::default()
            },
            source: ScenarioSource::Shipped,
            text: String::new(),
        }
    }

    /// Returns the one-letter ids of the scenarios that are selected for these changed files.
    fn selected_ids(files: &[&str]) -> String {
        let entries = vec![
            scenario_covering("a", &["rules/**"]),
            scenario_covering("b", &["cli/**"]),
            scenario_covering("c", &[]),
        ];
        let files: Vec<String> = files.iter().map(|&file| file.into()).collect();
        select_for_changes(entries, Path::new("/beacon"), &files)
            .entries
            .iter()
            .map(|entry| entry.scenario.id.as_str())
            .collect()
    }

    #[test]
    fn a_file_that_no_scenario_covers_selects_every_scenario() {
        assert_eq!(selected_ids(&["rules/one/new.yaml"]), "ac");
        assert_eq!(selected_ids(&["rules/one/new.yaml", "go.work"]), "abc");
        assert_eq!(selected_ids(&[]), "abc");
    }
}
