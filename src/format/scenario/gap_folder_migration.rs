//! Keeps users' `gaps` folders in the older format 1 working. A gap is a confirmed fault that does
//! not fail a run, and the *shipped* gaps are those compiled into the binary.
//!
//! In format 1, a folder with copies of the shipped gaps replaced the whole shipped list, and the
//! user dropped a fixed gap by deleting its copy. In format 2, a folder only adds to the shipped
//! gaps, dropped ids are listed in `fixed.txt`, and a marker line in that file declares the format.
//! This module works out which gaps the owner of a format 1 folder meant to drop.

use super::gap_folder::{FIXED_GAPS_FILE, FORMAT_2_MARKER, GapFolder};
use super::known_gaps::shipped_gaps;
use crate::base::text::pluralize;

/// A folder with at least this many copies of shipped gaps must have begun as a copy of all of
/// them. Nobody copies this many gaps one by one.
const MIN_COPIES_FOR_FULL_LIST: usize = 6;

/// A folder with too few copies to be sure, but at least this many, might be what is left of a full
/// list. No gap is dropped then, but the user gets a note.
const MIN_COPIES_FOR_NOTE: usize = 2;

/// Whether a release has shipped a gap with this id. A saved scenario may name one that is gone.
pub fn was_shipped_in_format_1(id: &str) -> bool {
    let shipped = Format1GapIds::load();
    shipped.first_release.contains(&id) || shipped.added_later.contains(&id)
}

impl GapFolder {
    /// Whether the folder lacks the format 2 marker, and so is read as format 1.
    pub fn is_format_1(&self) -> bool {
        !self.has_format_2_marker
    }

    /// Returns the ids of the shipped gaps that the user dropped by deleting their copies, except
    /// those already listed as fixed. The result is empty unless the folder is in format 1 and
    /// began as a full copy of the shipped gaps.
    pub fn format_1_dropped_ids(&self) -> Vec<&'static str> {
        let copied_ids = self.format_1_copied_ids();
        if copied_ids.len() < MIN_COPIES_FOR_FULL_LIST {
            return Vec::new();
        }

        // A folder that was copied from the first release never had the gaps added later, so
        // their absence does not mean that they were deleted.
        let shipped = Format1GapIds::load();
        let mut ids = shipped.first_release;
        if copied_ids.iter().any(|id| shipped.added_later.contains(id)) {
            ids.extend(shipped.added_later);
        }

        ids.retain(|id| !self.has_gap_file(id) && !self.fixed_ids.contains(*id));
        // There is no need to drop a gap that is no longer shipped.
        let shipped_now: Vec<String> = shipped_gaps().map(|(gap, _)| gap.id).collect();
        ids.retain(|id| shipped_now.iter().any(|shipped_id| shipped_id == id));
        ids
    }

    /// Returns a message that tells the user how a format 1 folder was interpreted, or `None` if
    /// there is nothing that they need to know.
    pub fn migration_note(&self) -> Option<String> {
        let folder = self.path.display();

        let dropped_count = self.format_1_dropped_ids().len();
        if dropped_count > 0 {
            return Some(format!(
                "{folder} is a copy of the shipped known gaps with {} missing, and those are \
                 treated as fixed. Run `beacon-sandbox gaps --write` to record that in \
                 {FIXED_GAPS_FILE}. To keep them as known gaps instead, put the line \
                 `{FORMAT_2_MARKER}` in that file",
                pluralize(dropped_count, "gap")
            ));
        }

        let copy_count = self.format_1_copied_ids().len();
        if (MIN_COPIES_FOR_NOTE..MIN_COPIES_FOR_FULL_LIST).contains(&copy_count) {
            return Some(format!(
                "{folder} replaces {copy_count} shipped gaps, and the others still apply. If you \
                 deleted those because they are fixed, drop them with `beacon-sandbox gaps --drop \
                 ID`. If not, put the line `{FORMAT_2_MARKER}` in its {FIXED_GAPS_FILE}"
            ));
        }
        None
    }

    /// Returns the ids of the gaps shipped in format 1 that this folder has a copy of. The result
    /// is empty for a folder in format 2.
    fn format_1_copied_ids(&self) -> Vec<&'static str> {
        if !self.is_format_1() {
            return Vec::new();
        }
        let shipped = Format1GapIds::load();
        let mut ids = [shipped.first_release, shipped.added_later].concat();
        ids.retain(|id| self.has_gap_file(id));
        ids
    }

    /// Whether the folder has a file for this gap. An invalid file counts, since the user has not
    /// deleted it.
    fn has_gap_file(&self, id: &str) -> bool {
        self.invalid_file_stems.contains(id) || self.gaps.iter().any(|gap| gap.id == id)
    }
}

/// The ids of the gaps that were shipped while format 1 was current.
struct Format1GapIds {
    first_release: Vec<&'static str>,
    added_later: Vec<&'static str>,
}

impl Format1GapIds {
    /// Parses the embedded list, in which a blank line separates the two groups.
    fn load() -> Self {
        let (first_release, added_later) = include_str!("gaps_of_format_1.txt")
            .split_once("\n\n")
            .unwrap_or_default();
        Self {
            first_release: non_comment_lines(first_release),
            added_later: non_comment_lines(added_later),
        }
    }
}

fn non_comment_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with('#')).collect()
}
