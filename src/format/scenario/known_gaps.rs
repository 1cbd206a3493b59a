//! Works out which known gaps apply to a suite of scenarios. A known gap is a confirmed fault that
//! does not fail a run.
//!
//! Both the shipped gaps, which are compiled into the binary, and the user's own apply, except for
//! those that the user has dropped as fixed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::files::{SHIPPED_SCENARIOS_DIR, shipped_yaml_files};
use super::gap_folder::GapFolder;
use super::{KnownGap, condition};
use crate::base::error::Result;
use crate::base::file::FileError;

pub use super::files::GAPS_FOLDER;

static SHIPPED_GAPS: LazyLock<Vec<(KnownGap, &str)>> = LazyLock::new(parse_shipped_gaps);

/// Returns each gap that is compiled into the binary, with the text of its file. They are parsed
/// on first use.
pub fn shipped_gaps() -> impl Iterator<Item = (KnownGap, &'static str)> {
    SHIPPED_GAPS.iter().cloned()
}

pub fn find_shipped_gap(id: &str) -> Option<&'static KnownGap> {
    SHIPPED_GAPS
        .iter()
        .map(|(gap, _)| gap)
        .find(|gap| gap.id == id)
}

fn parse_shipped_gaps() -> Vec<(KnownGap, &'static str)> {
    let Some(folder) = SHIPPED_SCENARIOS_DIR.get_dir(GAPS_FOLDER) else {
        return Vec::new();
    };
    let mut gaps = Vec::new();
    for (_, text) in shipped_yaml_files(folder) {
        // A unit test checks that every shipped gap is valid, so none is skipped here.
        if let Ok(gap) = KnownGap::parse(Path::new(condition::SHIPPED_FILE_PATH), text) {
            gaps.push((gap, text));
        }
    }
    gaps
}

/// The result of combining the shipped gaps with those in the user's scenario folders.
#[derive(Default)]
pub(super) struct LoadedGaps {
    /// The gaps that apply.
    pub gaps: Vec<KnownGap>,
    /// The ids of the gaps that the user has dropped because they are fixed.
    pub fixed_ids: BTreeSet<String>,
    /// The errors of the files that could not be used.
    pub errors: Vec<FileError>,
    /// Messages that tell the user how a gaps folder in the older format was interpreted.
    pub notes: Vec<String>,
}

impl LoadedGaps {
    /// Starts from the shipped gaps, and adds the `gaps` subfolder of each scenario folder in turn.
    /// A gap replaces an earlier one with the same id, and one that any folder lists as fixed is
    /// left out. Fails if a subfolder cannot be listed.
    pub fn load(scenario_folders: &[PathBuf]) -> Result<Self> {
        let mut loaded = Self {
            gaps: shipped_gaps().map(|(gap, _)| gap).collect(),
            ..Self::default()
        };
        for scenario_folder in scenario_folders {
            let path = scenario_folder.join(GAPS_FOLDER);
            if path.is_dir() {
                loaded.add_folder(GapFolder::read(&path)?);
            }
        }
        loaded
            .gaps
            .retain(|gap| !loaded.fixed_ids.contains(&gap.id));
        Ok(loaded)
    }

    /// Adds a folder's gaps, which replace earlier ones with the same ids, and its fixed ids. The
    /// fixed gaps are removed only after the last folder, so any folder can drop any gap.
    fn add_folder(&mut self, mut folder: GapFolder) {
        if let Some(note) = folder.migration_note() {
            self.notes.push(note);
        }
        for id in folder.format_1_dropped_ids() {
            self.fixed_ids.insert(id.to_owned());
        }
        self.fixed_ids.extend(folder.fixed_ids);
        self.errors.extend(folder.errors);

        for gap in &mut folder.gaps {
            if let Some(replaced_gap) = self.gaps.iter().find(|earlier| earlier.id == gap.id) {
                gap.inherit_triage(replaced_gap);
            }
        }
        self.gaps
            .retain(|earlier| folder.gaps.iter().all(|gap| gap.id != earlier.id));
        self.gaps.extend(folder.gaps);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_gap_is_valid_and_its_file_is_named_after_its_id() {
        let folder = SHIPPED_SCENARIOS_DIR.get_dir(GAPS_FOLDER).unwrap();
        for (path, text) in shipped_yaml_files(folder) {
            let gap = KnownGap::parse(path, text).unwrap();
            assert_eq!(gap.id, path.file_stem().unwrap().to_str().unwrap());
            for key in ["\nseverity: ", "\nowner: "] {
                assert!(text.contains(key), "{} lacks{key}", gap.id);
            }
        }
    }
}
