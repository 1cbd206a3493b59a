//! The folder of gaps in the user's repository.

use std::io::ErrorKind;
use std::path::PathBuf;

use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::base::user_file;
use crate::format::scenario::gap_folder::{FIXED_GAPS_FILE, FORMAT_2_MARKER, GapFolder};
use crate::format::scenario::known_gaps::{self, GAPS_FOLDER};
use crate::format::scenario::{GapsAndMappings, ScenarioSuite};

const HEAD_OF_LIST: &str =
    "# Known gaps that are fixed, and so excuse nothing. One id on each line.";

/// Where a suite's own gaps are, or would be.
pub struct UserGapFolder<'a> {
    pub path: PathBuf,
    standards: &'a GapsAndMappings,
}

impl<'a> UserGapFolder<'a> {
    /// In the last of the suite's folders that has one, else in the checkout, else in the working directory.
    pub fn for_suite(suite: &'a ScenarioSuite, places: &AppDirectories) -> Self {
        let new = || {
            places
                .checkout
                .as_ref()
                .map_or(places.cwd.clone(), |root| root.join("beacon-sandbox"))
                .join("scenarios")
        };
        let with_gaps = suite
            .folders
            .iter()
            .rfind(|folder| folder.join(GAPS_FOLDER).is_dir());
        let beside = with_gaps
            .or(suite.folders.first())
            .cloned()
            .unwrap_or_else(new);
        Self {
            path: beside.join(GAPS_FOLDER),
            standards: &suite.gaps_and_mappings,
        }
    }

    pub(super) fn gap_file_path(&self, id: &str) -> PathBuf {
        self.path.join(format!("{id}.yaml"))
    }

    pub(super) fn is_id_taken(&self, id: &str) -> bool {
        let is_shipped = known_gaps::shipped_gaps().any(|(gap, _)| gap.id == id);
        is_shipped
            || self.standards.fixed_gap_ids.contains(id)
            || self.standards.gaps.iter().any(|gap| gap.id == id)
    }

    /// Copies the shipped gaps that it lacks, but for those that were dropped. Gives the new files.
    pub fn copy_shipped_gaps(&self) -> Result<Vec<PathBuf>> {
        // First, so that a folder with only some of the copies is never taken for one in format 1.
        self.add_to_fixed_list(&[])?;
        let is_own = |id: &str| {
            self.standards
                .gaps
                .iter()
                .any(|gap| gap.id == id && gap.path.is_absolute())
        };
        let mut copies = Vec::new();
        for (gap, text) in known_gaps::shipped_gaps() {
            if !is_own(&gap.id) && !self.standards.fixed_gap_ids.contains(&gap.id) {
                copies.push((self.gap_file_path(&gap.id), text.as_bytes()));
            }
        }
        user_file::create_missing(&copies)
    }

    /// Lists these gaps as fixed, and then deletes the user's files of them.
    pub fn drop_gaps(&self, ids: &[String]) -> Result<()> {
        let known: Vec<&str> = self
            .standards
            .gaps
            .iter()
            .map(|gap| gap.id.as_str())
            .collect();
        if let Some(id) = ids
            .iter()
            .find(|id| !known.contains(&id.as_str()) && !self.standards.fixed_gap_ids.contains(*id))
        {
            return Err(UserError::new(format!("no known gap is called `{id}`"))
                .with_fix(spelling_suggestion(id, &known)));
        }
        self.add_to_fixed_list(ids)?;
        for gap in self
            .standards
            .gaps
            .iter()
            .filter(|gap| ids.contains(&gap.id) && gap.path.is_absolute())
        {
            match std::fs::remove_file(&gap.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.context(format!("cannot delete {}", gap.path.display()))?,
            }
        }
        Ok(())
    }

    /// Also migrates a folder in format 1, in the same write.
    fn add_to_fixed_list(&self, ids: &[String]) -> Result<()> {
        std::fs::create_dir_all(&self.path)
            .context(format!("cannot create {}", self.path.display()))?;
        user_file::edit(&self.path.join(FIXED_GAPS_FILE), |earlier| {
            // Read again under the lock, since another instance may have changed it.
            let folder = GapFolder::read(&self.path)?;
            let mut lines: Vec<&str> = earlier.lines().collect();
            if lines.is_empty() {
                lines.push(HEAD_OF_LIST);
            }
            if folder.is_format_1() {
                lines.push(FORMAT_2_MARKER);
                lines.extend(folder.format_1_dropped_ids());
            }
            for id in ids {
                if !folder.fixed_ids.contains(id) && !lines.contains(&id.as_str()) {
                    lines.push(id);
                }
            }
            Ok(lines.join("\n") + "\n")
        })
    }
}
