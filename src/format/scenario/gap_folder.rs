//! One `gaps` folder of the user's: their own gaps, and the list of those that they have dropped.
//!
//! In format 1, a folder with copies of shipped gaps was the whole list, and deleting a copy dropped that gap. In
//! format 2 a folder only adds gaps, and says so by a line in its list.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::files::list_yaml_files;
use super::{KnownGap, yaml};
use crate::base::error::Result;
use crate::base::file::{FileError, read_text};
use crate::base::text::pluralize;

/// In a folder of gaps: the id of a fixed gap on each line.
pub const FIXED_GAPS_FILE: &str = "fixed.txt";
pub const FORMAT_2_MARKER: &str = "# format: 2";
/// Nobody copies this many gaps one by one, so a folder that has them began as a copy of them all.
const FEWEST_COPIES_IN_A_LIST: usize = 6;

/// What such a folder holds.
pub struct GapFolder {
    path: PathBuf,
    pub gaps: Vec<KnownGap>,
    /// The ids in its list of fixed gaps.
    pub fixed_ids: BTreeSet<String>,
    pub errors: Vec<FileError>,
    /// The names of its broken files, which count as present.
    broken_names: BTreeSet<String>,
    has_format_line: bool,
}

impl GapFolder {
    pub fn read(path: &Path) -> Result<Self> {
        let mut folder = Self {
            path: path.to_owned(),
            gaps: Vec::new(),
            fixed_ids: BTreeSet::new(),
            errors: Vec::new(),
            broken_names: BTreeSet::new(),
            has_format_line: false,
        };
        for file in list_yaml_files(path)? {
            folder.read_gap(&file);
        }
        // Last, because another instance that drops a gap lists it before it deletes its file.
        folder.read_fixed_list();
        Ok(folder)
    }

    fn read_gap(&mut self, file: &Path) {
        match self.parse_gap(file) {
            Ok(gap) => self.gaps.push(gap),
            // Another instance has just dropped it.
            Err(_) if file.symlink_metadata().is_err() => {}
            Err(flaw) => {
                self.broken_names.insert(
                    file.file_stem()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into_owned(),
                );
                self.errors.push(flaw);
            }
        }
    }

    fn parse_gap(&self, file: &Path) -> Result<KnownGap, FileError> {
        let text = read_text(file)?;
        let gap = KnownGap::parse(file, &text)?;
        if self.gaps.iter().any(|earlier| earlier.id == gap.id) {
            let what = format!("another gap is also called `{}`", gap.id);
            return Err(FileError::new(file, yaml::line_of_key(&text, "id"), what)
                .with_fix("rename one of them"));
        }
        Ok(gap)
    }

    fn read_fixed_list(&mut self) {
        let list = self.path.join(FIXED_GAPS_FILE);
        if !list.exists() {
            return;
        }
        let text = match read_text(&list) {
            Ok(text) => text,
            Err(flaw) => return self.errors.push(flaw),
        };
        for line in text.lines() {
            self.has_format_line |=
                without_spaces(line).eq_ignore_ascii_case(&without_spaces(FORMAT_2_MARKER));
            let id = line.split('#').next().unwrap_or_default().trim();
            if !id.is_empty() {
                self.fixed_ids.insert(id.to_owned());
            }
        }
    }

    pub fn is_format_1(&self) -> bool {
        !self.has_format_line
    }

    pub fn has_gap_file(&self, id: &str) -> bool {
        self.broken_names.contains(id) || self.gaps.iter().any(|gap| gap.id == id)
    }

    /// The gaps that the user has dropped in the way of format 1, by deleting their copies.
    pub fn format_1_dropped_ids(&self) -> Vec<&'static str> {
        let copies = self.format_1_copies();
        if copies.len() < FEWEST_COPIES_IN_A_LIST {
            return Vec::new();
        }
        let (first_release, later) = format_1_ids();
        let mut shipped = first_release;
        if copies.iter().any(|id| later.contains(id)) {
            shipped.extend(later);
        }
        shipped.retain(|id| !self.has_gap_file(id) && !self.fixed_ids.contains(*id));
        shipped
    }

    /// What the user should know of how a folder in format 1 was understood.
    pub fn migration_note(&self) -> Option<String> {
        let folder = self.path.display();
        let deleted = self.format_1_dropped_ids().len();
        if deleted > 0 {
            return Some(format!(
                "{folder} is a copy of the shipped gaps without {}. What it lacks counts as dropped. `beacon-sandbox gaps \
                 --write` records that in {FIXED_GAPS_FILE}. To keep them instead, put the line `{FORMAT_2_MARKER}` in that file",
                pluralize(deleted, "gap")
            ));
        }
        let copies = self.format_1_copies().len();
        (2..FEWEST_COPIES_IN_A_LIST).contains(&copies).then(|| {
            format!(
                "{folder} replaces {copies} shipped gaps, and the others still apply. If you deleted those because \
                 they are fixed, drop them with `beacon-sandbox gaps --drop ID`. If not, put the line `{FORMAT_2_MARKER}` \
                 in its {FIXED_GAPS_FILE}"
            )
        })
    }

    fn format_1_copies(&self) -> Vec<&'static str> {
        if self.has_format_line {
            return Vec::new();
        }
        let (first_release, later) = format_1_ids();
        first_release
            .into_iter()
            .chain(later)
            .filter(|id| self.has_gap_file(id))
            .collect()
    }
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The gaps of the first release, and those that were added while format 1 lasted.
fn format_1_ids() -> (Vec<&'static str>, Vec<&'static str>) {
    let (first_release, later) = include_str!("gaps_of_format_1.txt")
        .split_once("\n\n")
        .unwrap_or_default();
    let ids_in = |text: &'static str| text.lines().filter(|line| !line.starts_with('#')).collect();
    (ids_in(first_release), ids_in(later))
}
