//! Finds and parses agent files: the shipped ones, and those in a user's scenario folders.

use std::path::{Path, PathBuf};

use super::definition::AgentFile;
use super::validate::find_errors;
use crate::base::error::Result;
use crate::base::file::{FileError, read_text};
use crate::format::scenario::files::{
    AGENTS_FOLDER, SHIPPED_SCENARIOS_DIR, list_yaml_files, shipped_yaml_files,
};
use crate::format::scenario::snapshot::SNAPSHOT_LABEL;
use crate::format::scenario::yaml;

/// The value of `--agent` that selects every agent.
pub const ALL_AGENTS_KEYWORD: &str = "all";

/// The agents that also have Rust code, which reads their output and telemetry. The first is the
/// default.
pub const BUILT_IN_AGENTS: [&str; 5] = ["claude", "codex", "opencode", "gemini", "copilot"];

const MAX_NAME_BYTES: usize = 40;

/// Whether an agent may have this name, which is then safe in a file path.
pub fn is_agent_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.len() <= MAX_NAME_BYTES
        && name.chars().all(is_allowed)
        && ![ALL_AGENTS_KEYWORD, SNAPSHOT_LABEL].contains(&name)
}

/// Returns the agent files that are compiled into this program. A test validates them.
pub fn shipped_agent_files() -> Vec<AgentFile> {
    let folder = SHIPPED_SCENARIOS_DIR.get_dir(AGENTS_FOLDER);
    let files = folder.into_iter().flat_map(shipped_yaml_files);
    files
        .filter_map(|(path, text)| AgentFile::parse(path, text).ok())
        .collect()
}

impl AgentFile {
    /// Reads and validates a user's file.
    pub fn read(path: &Path) -> Result<Self, Vec<FileError>> {
        let text = read_text(path).map_err(|error| vec![error])?;
        let mut file = Self::parse(path, &text).map_err(|error| vec![error])?;
        if BUILT_IN_AGENTS.contains(&file.name.as_str()) {
            let message = format!(
                "`{}` is a built-in agent, and cannot be replaced by a file",
                file.name
            );
            return Err(vec![
                FileError::new(path, None, message).with_fix("rename the file"),
            ]);
        }
        file.path = Some(path.to_owned());

        let errors = find_errors(&file, path, &text);
        if errors.is_empty() {
            Ok(file)
        } else {
            Err(errors)
        }
    }

    fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if !is_agent_name(&name) {
            let message = format!("an agent cannot be called `{name}`");
            let fix =
                "name the file with lower-case letters, digits and `-`, such as my-agent.yaml";
            return Err(FileError::new(path, None, message).with_fix(fix));
        }
        Ok(Self {
            name: name.into_owned(),
            ..yaml::parse(path, text)?
        })
    }
}

/// The agent files in a user's scenario folders.
#[derive(Default)]
pub struct LoadedAgentFiles {
    /// The valid files. A later one replaces an earlier one with the same name.
    pub files: Vec<AgentFile>,
    /// The errors of each invalid file.
    pub errors: Vec<Vec<FileError>>,
}

impl LoadedAgentFiles {
    /// Reads the `agents` subfolder of each scenario folder. Fails if one cannot be listed.
    pub fn load(scenario_folders: &[PathBuf]) -> Result<Self> {
        let mut loaded = Self::default();
        for scenario_folder in scenario_folders {
            let folder = scenario_folder.join(AGENTS_FOLDER);
            if !folder.is_dir() {
                continue;
            }
            for path in list_yaml_files(&folder)? {
                if is_copy_of_shipped_file(&path) {
                    continue;
                }
                match AgentFile::read(&path) {
                    Ok(file) => loaded.files.push(file),
                    Err(errors) => loaded.errors.push(errors),
                }
            }
        }
        Ok(loaded)
    }
}

/// Whether a file says the same as the shipped one of its name, and so replaces nothing. In a clone
/// of this project, the shipped files are also the user's `./scenarios`.
pub fn is_copy_of_shipped_file(path: &Path) -> bool {
    let folder = SHIPPED_SCENARIOS_DIR.get_dir(AGENTS_FOLDER);
    let mut shipped_files = folder.into_iter().flat_map(shipped_yaml_files);
    let namesake = shipped_files.find(|(shipped, _)| shipped.file_name() == path.file_name());
    let Some((_, shipped_text)) = namesake else {
        return false;
    };
    read_text(path).is_ok_and(|text| text.lines().eq(shipped_text.lines()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_agent_file_is_valid() {
        let folder = SHIPPED_SCENARIOS_DIR.get_dir(AGENTS_FOLDER).unwrap();
        for (path, text) in shipped_yaml_files(folder) {
            let file = AgentFile::parse(path, text).unwrap();
            assert_eq!(find_errors(&file, path, text), []);
        }
    }
}
