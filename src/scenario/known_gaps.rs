//! Which gaps hold for a suite: the shipped ones and the user's, but for those that the user has fixed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::files::{SHIPPED, shipped_files, yaml_files};
use super::{Gap, condition, yaml};
use crate::base::file::{Flaw, read_text};
use crate::base::problem::Result;

/// Beside a suite's scenarios.
pub const FOLDER: &str = "gaps";
/// In that folder: the id of a fixed gap on each line.
pub const FIXED_LIST: &str = "fixed.txt";

/// The gaps of some folders of scenarios.
#[derive(Default)]
pub(super) struct KnownGaps {
    pub gaps: Vec<Gap>,
    pub fixed: BTreeSet<String>,
    pub flaws: Vec<Flaw>,
}

/// Each shipped gap, with the text of its file.
pub fn shipped() -> impl Iterator<Item = (Gap, &'static str)> {
    static PARSED: LazyLock<Vec<(Gap, &str)>> = LazyLock::new(|| {
        let files = SHIPPED.get_dir(FOLDER).into_iter().flat_map(shipped_files);
        files.filter_map(|(_, text)| Some((Gap::parse(Path::new(condition::SHIPPED), text).ok()?, text))).collect()
    });
    PARSED.iter().cloned()
}

impl KnownGaps {
    /// A folder adds its gaps to those before it. It replaces them if it is empty, or holds a copy of one of them:
    /// such a folder is a whole list, from which the user has deleted what they fixed.
    pub fn load(suite_folders: &[PathBuf]) -> Result<Self> {
        let mut known = Self { gaps: shipped().map(|(gap, _)| gap).collect(), ..Self::default() };
        for folder in suite_folders.iter().map(|folder| folder.join(FOLDER)).filter(|folder| folder.is_dir()) {
            let (files, list) = (yaml_files(&folder)?, folder.join(FIXED_LIST));
            let own = known.read(&files);
            let has_copy = own.iter().any(|gap| known.gaps.iter().any(|earlier| earlier.id == gap.id));
            if has_copy || (files.is_empty() && !list.exists()) {
                known.gaps.clear();
            }
            known.gaps.extend(own);
            known.read_fixed(&list);
        }
        known.gaps.retain(|gap| !known.fixed.contains(&gap.id));
        Ok(known)
    }

    fn read(&mut self, files: &[PathBuf]) -> Vec<Gap> {
        let mut gaps: Vec<Gap> = Vec::new();
        for path in files {
            let gap = read_text(path).and_then(|text| {
                let gap = Gap::parse(path, &text)?;
                if gaps.iter().any(|earlier| earlier.id == gap.id) {
                    let what = format!("another gap is also called `{}`", gap.id);
                    return Err(Flaw::new(path, yaml::line_of(&text, "id"), what).fix("rename one of them"));
                }
                Ok(gap)
            });
            gaps.extend(gap.map_err(|flaw| self.flaws.push(flaw)));
        }
        gaps
    }

    fn read_fixed(&mut self, list: &Path) {
        let text = list.exists().then(|| read_text(list).map_err(|flaw| self.flaws.push(flaw)).ok()).flatten();
        let ids = text.iter().flat_map(|text| text.lines()).filter_map(|line| line.split('#').next()).map(str::trim);
        self.fixed.extend(ids.filter(|id| !id.is_empty()).map(str::to_owned));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_gap_is_valid_and_is_named_as_its_file() {
        for (path, text) in shipped_files(SHIPPED.get_dir(FOLDER).unwrap()) {
            assert_eq!(Gap::parse(path, text).unwrap().id, path.file_stem().unwrap().to_str().unwrap());
        }
    }
}
