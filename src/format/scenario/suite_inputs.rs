//! Lists the folders and files that a suite of scenarios is loaded from, so that they can be
//! watched for changes.

use std::path::{Path, PathBuf};

use super::files::{
    AGENTS_FOLDER, GAPS_FOLDER, MAPPINGS_FOLDER, list_yaml_files, resolve_suite_path,
};
use super::gap_folder::FIXED_GAPS_FILE;
use super::{ScenarioEntry, ScenarioSuite};
use crate::base::app_directories::AppDirectories;
use crate::base::file::read_text;

impl ScenarioSuite {
    /// Returns `(folders, files)`: the paths that [`Self::load`] reads, or would read if they
    /// existed. The parent of each scenario folder is included, so that a watcher notices when
    /// that folder is created.
    pub fn input_paths(
        directories: &AppDirectories,
        suite_path: Option<&Path>,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        // A path that does not exist yet is still watched, in case it is created.
        let named_path = suite_path.map(|path| {
            resolve_suite_path(directories, path).unwrap_or_else(|_| directories.cwd.join(path))
        });

        let mut scenario_folders = Vec::new();
        let mut files = Vec::new();
        match named_path {
            Some(file) if file.is_file() => {
                if let Some(folder) = file.parent() {
                    scenario_folders.push(folder.to_owned());
                }
                files.push(file);
            }
            Some(folder) => {
                files.extend(existing_yaml_files(&folder));
                scenario_folders.push(folder);
            }
            None => {
                for folder in directories.possible_scenario_folders() {
                    files.extend(existing_yaml_files(&folder));
                    scenario_folders.push(folder);
                }
            }
        }

        let payload_files: Vec<PathBuf> =
            files.iter().flat_map(|file| payload_paths(file)).collect();
        files.extend(payload_files);

        let mut folders = Vec::new();
        for scenario_folder in scenario_folders {
            let agents_folder = scenario_folder.join(AGENTS_FOLDER);
            let gaps_folder = scenario_folder.join(GAPS_FOLDER);
            let mappings_folder = scenario_folder.join(MAPPINGS_FOLDER);

            files.extend(existing_yaml_files(&agents_folder));
            files.extend(existing_yaml_files(&gaps_folder));
            files.extend(existing_yaml_files(&mappings_folder));
            files.push(gaps_folder.join(FIXED_GAPS_FILE));

            folders.push(scenario_folder.clone());
            if let Some(parent) = scenario_folder.parent() {
                folders.push(parent.to_owned());
            }
            folders.push(agents_folder);
            folders.push(gaps_folder);
            folders.push(mappings_folder);
        }
        (folders, files)
    }
}

/// Returns the YAML files in `folder`, or nothing if it cannot be listed.
fn existing_yaml_files(folder: &Path) -> Vec<PathBuf> {
    list_yaml_files(folder).unwrap_or_default()
}

/// Returns the payload files that a scenario file names under `stand_in`, which Beacon is given in
/// place of a real agent's output. Returns nothing if the scenario is invalid.
fn payload_paths(scenario_file: &Path) -> Vec<PathBuf> {
    // Few scenarios have a stand-in, and a text search is much cheaper than parsing each one.
    let may_name_files = read_text(scenario_file)
        .is_ok_and(|text| text.contains("stand_in") || text.contains("snapshot"));
    if !may_name_files {
        return Vec::new();
    }
    let Ok(entry) = ScenarioEntry::read(scenario_file) else {
        return Vec::new();
    };
    entry
        .payload_file_names()
        .into_iter()
        .map(|name| scenario_file.with_file_name(name))
        .collect()
}
