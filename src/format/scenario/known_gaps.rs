//! Which gaps hold for a suite: the shipped ones and the user's, but for those that the user has fixed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::files::{SHIPPED, shipped_files};
use super::gap_folder::GapFolder;
use super::{Gap, condition};
use crate::base::file::Flaw;
use crate::base::problem::Result;

/// Beside a suite's scenarios.
pub const FOLDER: &str = "gaps";

/// The gaps of some folders of scenarios.
#[derive(Default)]
pub(super) struct KnownGaps {
    pub gaps: Vec<Gap>,
    pub fixed: BTreeSet<String>,
    pub flaws: Vec<Flaw>,
    pub notes: Vec<String>,
}

/// Each shipped gap, with the text of its file.
pub fn shipped() -> impl Iterator<Item = (Gap, &'static str)> {
    static PARSED: LazyLock<Vec<(Gap, &str)>> = LazyLock::new(|| {
        let files = SHIPPED.get_dir(FOLDER).into_iter().flat_map(shipped_files);
        files
            .filter_map(|(_, text)| {
                Some((Gap::parse(Path::new(condition::SHIPPED), text).ok()?, text))
            })
            .collect()
    });
    PARSED.iter().cloned()
}

impl KnownGaps {
    /// A folder adds its gaps to those before it, and replaces any with the same id.
    pub fn load(suite_folders: &[PathBuf]) -> Result<Self> {
        let mut known = Self {
            gaps: shipped().map(|(gap, _)| gap).collect(),
            ..Self::default()
        };
        for path in suite_folders
            .iter()
            .map(|folder| folder.join(FOLDER))
            .filter(|folder| folder.is_dir())
        {
            let folder = GapFolder::read(&path)?;
            known.notes.extend(folder.migration_note());
            known
                .fixed
                .extend(folder.deleted_copies().into_iter().map(str::to_owned));
            known.fixed.extend(folder.listed);
            known.flaws.extend(folder.flaws);
            known
                .gaps
                .retain(|earlier| folder.gaps.iter().all(|own| own.id != earlier.id));
            known.gaps.extend(folder.gaps);
        }
        known.gaps.retain(|gap| !known.fixed.contains(&gap.id));
        Ok(known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_gap_is_valid_and_is_named_as_its_file() {
        for (path, text) in shipped_files(SHIPPED.get_dir(FOLDER).unwrap()) {
            assert_eq!(
                Gap::parse(path, text).unwrap().id,
                path.file_stem().unwrap().to_str().unwrap()
            );
        }
    }
}
