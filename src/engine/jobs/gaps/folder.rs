//! Edits the folder in which the user keeps known gaps, which are confirmed faults that do not fail
//! a run. It has a YAML file for each gap, and a list of the ids of fixed gaps, which no longer
//! excuse any failure. The user's gaps add to the "shipped" ones, which are built into this
//! program.

use std::io::ErrorKind;
use std::path::PathBuf;

use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::spelling_suggestion;
use crate::base::user_file;
use crate::format::scenario::gap_folder::{FIXED_GAPS_FILE, FORMAT_2_MARKER, GapFolder};
use crate::format::scenario::known_gaps::{self, GAPS_FOLDER};
use crate::format::scenario::{GapsAndMappings, KnownGap, ScenarioSuite};

/// The first line of a new list of fixed gaps.
const FIXED_LIST_HEADER: &str =
    "# Known gaps that are fixed, and so excuse nothing. One id on each line.";

/// The folder for the user's own gap files, which may not exist yet.
pub struct UserGapFolder<'a> {
    pub path: PathBuf,
    /// The gaps that were in effect when the suite was loaded.
    gaps_and_mappings: &'a GapsAndMappings,
}

impl<'a> UserGapFolder<'a> {
    /// Chooses the gap folder. If any of the suite's scenario folders has one, the last of those is
    /// used. Otherwise a new one goes in the suite's first folder, or else in the Beacon checkout,
    /// or else in the working directory.
    pub fn for_suite(suite: &'a ScenarioSuite, directories: &AppDirectories) -> Self {
        let folder_with_gaps = suite
            .folders
            .iter()
            .rfind(|folder| folder.join(GAPS_FOLDER).is_dir());
        let scenario_folder = if let Some(folder) = folder_with_gaps.or(suite.folders.first()) {
            folder.clone()
        } else if let Some(checkout_root) = &directories.checkout {
            checkout_root.join("beacon-sandbox").join("scenarios")
        } else {
            directories.cwd.join("scenarios")
        };
        Self {
            path: scenario_folder.join(GAPS_FOLDER),
            gaps_and_mappings: &suite.gaps_and_mappings,
        }
    }

    pub(super) fn gap_file_path(&self, id: &str) -> PathBuf {
        self.path.join(format!("{id}.yaml"))
    }

    /// Whether a shipped gap, a fixed gap or one of the user's gaps has this id.
    pub(super) fn is_id_taken(&self, id: &str) -> bool {
        let is_shipped = known_gaps::find_shipped_gap(id).is_some();
        is_shipped || self.is_fixed(id) || self.active_gaps().iter().any(|gap| gap.id == id)
    }

    /// Copies the gaps that ship with this program into the folder, except those that the user
    /// already has or has listed as fixed. Returns the paths of the new files.
    pub fn copy_shipped_gaps(&self) -> Result<Vec<PathBuf>> {
        // In the older format 1, a missing copy meant that the user had dropped that gap. The list
        // of fixed gaps marks the folder as format 2, so it is written first in case the copying
        // stops halfway.
        self.add_to_fixed_list(&[])?;

        let mut copies = Vec::new();
        for (shipped_gap, text) in known_gaps::shipped_gaps() {
            let has_user_copy = self.user_gaps().any(|gap| gap.id == shipped_gap.id);
            if !has_user_copy && !self.is_fixed(&shipped_gap.id) {
                copies.push((self.gap_file_path(&shipped_gap.id), text.as_bytes()));
            }
        }
        user_file::create_missing(&copies)
    }

    /// Lists these gaps as fixed, and then deletes the user's files for them. Fails without
    /// changing anything if an id is unknown.
    pub fn drop_gaps(&self, ids: &[String]) -> Result<()> {
        let active_ids: Vec<&str> = self.active_gaps().iter().map(|gap| &*gap.id).collect();
        for id in ids {
            if !active_ids.contains(&id.as_str()) && !self.is_fixed(id) {
                return Err(UserError::new(format!("no known gap is called `{id}`"))
                    .with_fix(spelling_suggestion(id, &active_ids)));
            }
        }

        self.add_to_fixed_list(ids)?;
        for gap in self.user_gaps().filter(|gap| ids.contains(&gap.id)) {
            match std::fs::remove_file(&gap.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => result.context(format!("cannot delete {}", gap.path.display()))?,
            }
        }
        Ok(())
    }

    /// Adds ids to the list of fixed gaps, creating the folder and the list if needed. The same
    /// write migrates a folder from the older format 1, in which the user dropped a shipped gap by
    /// deleting its copy.
    fn add_to_fixed_list(&self, ids: &[String]) -> Result<()> {
        std::fs::create_dir_all(&self.path)
            .context(format!("cannot create {}", self.path.display()))?;
        user_file::edit(&self.path.join(FIXED_GAPS_FILE), |old_text| {
            // The folder is read again under the lock that `user_file::edit` holds, since another
            // process may have changed it.
            let folder = GapFolder::read(&self.path)?;
            let mut lines: Vec<&str> = old_text.lines().collect();
            if lines.is_empty() {
                lines.push(FIXED_LIST_HEADER);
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

    /// Returns the gaps that are in effect, both shipped ones and the user's.
    fn active_gaps(&self) -> &[KnownGap] {
        &self.gaps_and_mappings.gaps
    }

    /// Returns the gaps that come from the user's files. A shipped gap has a relative path.
    fn user_gaps(&self) -> impl Iterator<Item = &KnownGap> {
        self.active_gaps()
            .iter()
            .filter(|gap| gap.path.is_absolute())
    }

    fn is_fixed(&self, id: &str) -> bool {
        self.gaps_and_mappings.fixed_gap_ids.contains(id)
    }
}
