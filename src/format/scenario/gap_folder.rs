//! Reads one of the user's `gaps` folders.
//!
//! A known gap is a confirmed fault that does not fail a run. The folder has a YAML file for each
//! of the user's own gaps, and a list of the gaps that the user has dropped because they are fixed.
//! Folders in the older format 1 are handled by `gap_folder_migration`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::files::list_yaml_files;
use super::{KnownGap, yaml};
use crate::base::error::Result;
use crate::base::file::{FileError, read_text};

/// The file in a gaps folder that lists the fixed gaps, one id on each line. `#` starts a comment.
pub const FIXED_GAPS_FILE: &str = "fixed.txt";

/// The line in [`FIXED_GAPS_FILE`] that marks a folder as being in the current format.
pub const FORMAT_2_MARKER: &str = "# format: 2";

/// The contents of a `gaps` folder.
pub struct GapFolder {
    pub(super) path: PathBuf,
    /// The gaps whose files are valid.
    pub gaps: Vec<KnownGap>,
    /// The ids in the folder's list of fixed gaps.
    pub fixed_ids: BTreeSet<String>,
    /// The errors of the files that could not be used.
    pub errors: Vec<FileError>,
    /// The names of the invalid gap files, without their extensions.
    pub(super) invalid_file_stems: BTreeSet<String>,
    /// Whether the list of fixed gaps contains [`FORMAT_2_MARKER`].
    pub(super) has_format_2_marker: bool,
}

impl GapFolder {
    /// Reads the folder at `path`. Fails only if the folder cannot be listed. Invalid files are
    /// recorded in `errors`.
    pub fn read(path: &Path) -> Result<Self> {
        let mut folder = Self {
            path: path.to_owned(),
            gaps: Vec::new(),
            fixed_ids: BTreeSet::new(),
            errors: Vec::new(),
            invalid_file_stems: BTreeSet::new(),
            has_format_2_marker: false,
        };
        for file in list_yaml_files(path)? {
            folder.add_gap_file(&file);
        }
        // Another process may be dropping a gap. It first adds the id to the list of fixed gaps,
        // and then deletes the gap's file. Reading the list last ensures that we see at least one
        // of the two.
        folder.read_fixed_list();
        Ok(folder)
    }

    fn add_gap_file(&mut self, file: &Path) {
        match self.read_unique_gap(file) {
            Ok(gap) => self.gaps.push(gap),
            Err(error) => {
                // Another process may have dropped the gap since the folder was listed.
                let was_deleted = file.symlink_metadata().is_err();
                if !was_deleted {
                    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
                    self.invalid_file_stems.insert(stem.into_owned());
                    self.errors.push(error);
                }
            }
        }
    }

    /// Reads a gap file, and fails if it is invalid or an earlier file has the same id.
    fn read_unique_gap(&self, file: &Path) -> Result<KnownGap, FileError> {
        let text = read_text(file)?;
        let gap = KnownGap::parse(file, &text)?;
        if self.gaps.iter().any(|earlier| earlier.id == gap.id) {
            let message = format!("another gap is also called `{}`", gap.id);
            let error = yaml::error_at_key(file, &text, "id", message);
            return Err(error.with_fix("rename one of them"));
        }
        Ok(gap)
    }

    /// Reads the ids and the format marker from [`FIXED_GAPS_FILE`]. The file is optional, but one
    /// that exists and cannot be read is recorded in `errors`.
    fn read_fixed_list(&mut self) {
        let list_path = self.path.join(FIXED_GAPS_FILE);
        if !list_path.exists() {
            return;
        }
        let text = match read_text(&list_path) {
            Ok(text) => text,
            Err(error) => {
                self.errors.push(error);
                return;
            }
        };

        for line in text.lines() {
            if is_format_2_marker(line) {
                self.has_format_2_marker = true;
            }
            let id = line.split('#').next().unwrap_or_default().trim();
            if !id.is_empty() {
                self.fixed_ids.insert(id.to_owned());
            }
        }
    }
}

/// Whether a line is [`FORMAT_2_MARKER`], ignoring whitespace and letter case.
fn is_format_2_marker(line: &str) -> bool {
    without_whitespace(line).eq_ignore_ascii_case(&without_whitespace(FORMAT_2_MARKER))
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}
