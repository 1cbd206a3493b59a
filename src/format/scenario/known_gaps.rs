//! Which gaps hold for a suite: the shipped ones and the user's, but for those that the user has fixed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::files::{SHIPPED_SCENARIOS_DIR, shipped_yaml_files};
use super::gap_folder::GapFolder;
use super::{KnownGap, condition};
use crate::base::error::Result;
use crate::base::file::FileError;

/// Beside a suite's scenarios.
pub const GAPS_FOLDER: &str = "gaps";

/// The gaps of some folders of scenarios.
#[derive(Default)]
pub(super) struct LoadedGaps {
    pub gaps: Vec<KnownGap>,
    pub fixed_ids: BTreeSet<String>,
    pub errors: Vec<FileError>,
    pub notes: Vec<String>,
}

/// Each shipped gap, with the text of its file.
pub fn shipped_gaps() -> impl Iterator<Item = (KnownGap, &'static str)> {
    static PARSED: LazyLock<Vec<(KnownGap, &str)>> = LazyLock::new(|| {
        let files = SHIPPED_SCENARIOS_DIR
            .get_dir(GAPS_FOLDER)
            .into_iter()
            .flat_map(shipped_yaml_files);
        files
            .filter_map(|(_, text)| {
                Some((
                    KnownGap::parse(Path::new(condition::SHIPPED_FILE_PATH), text).ok()?,
                    text,
                ))
            })
            .collect()
    });
    PARSED.iter().cloned()
}

impl LoadedGaps {
    /// A folder adds its gaps to those before it, and replaces any with the same id.
    pub fn load(suite_folders: &[PathBuf]) -> Result<Self> {
        let mut known = Self {
            gaps: shipped_gaps().map(|(gap, _)| gap).collect(),
            ..Self::default()
        };
        for path in suite_folders
            .iter()
            .map(|folder| folder.join(GAPS_FOLDER))
            .filter(|folder| folder.is_dir())
        {
            let folder = GapFolder::read(&path)?;
            known.notes.extend(folder.migration_note());
            known
                .fixed_ids
                .extend(folder.format_1_dropped_ids().into_iter().map(str::to_owned));
            known.fixed_ids.extend(folder.fixed_ids);
            known.errors.extend(folder.errors);
            known
                .gaps
                .retain(|earlier| folder.gaps.iter().all(|own| own.id != earlier.id));
            known.gaps.extend(folder.gaps);
        }
        known.gaps.retain(|gap| !known.fixed_ids.contains(&gap.id));
        Ok(known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_gap_is_valid_and_is_named_as_its_file() {
        for (path, text) in shipped_yaml_files(SHIPPED_SCENARIOS_DIR.get_dir(GAPS_FOLDER).unwrap())
        {
            assert_eq!(
                KnownGap::parse(path, text).unwrap().id,
                path.file_stem().unwrap().to_str().unwrap()
            );
        }
    }
}
