//! The state of the Gaps screen. A gap is a known fault of Beacon or of an agent, which does not
//! make a run fail.

use super::{ListCursor, PendingResult};
use crate::base::error::Result;
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};

/// The list of known gaps and the user's position in it.
#[derive(Default)]
pub struct GapsScreenState {
    pub entries: PendingResult<Vec<GapListEntry>>,
    pub cursor: ListCursor,
}

impl GapsScreenState {
    /// Returns the gaps, or an empty list if they are still loading or could not be read.
    pub fn loaded_entries(&self) -> &[GapListEntry] {
        match &self.entries {
            Some(Ok(gaps)) => gaps,
            Some(Err(_)) | None => &[],
        }
    }

    pub fn selected(&self) -> Option<&GapListEntry> {
        self.loaded_entries().get(self.cursor.index)
    }

    /// Replaces the list, sorted with the fixed gaps first. The cursor follows the selected gap,
    /// except that it stays in the first row if it is there.
    pub fn load(&mut self, mut gaps: Result<Vec<GapListEntry>>) {
        if let Ok(gaps) = &mut gaps {
            gaps.sort_by_key(|gap| sort_rank(gap.state));
        }
        let id_to_follow = if self.cursor.index > 0 {
            self.selected().map(|gap| gap.id.clone())
        } else {
            None
        };

        self.entries = Some(gaps);
        let new_index =
            id_to_follow.and_then(|id| self.loaded_entries().iter().position(|gap| gap.id == id));
        self.cursor
            .restore_selection(new_index, self.loaded_entries().len());
    }
}

fn sort_rank(status: GapStatus) -> u8 {
    match status {
        GapStatus::Fixed => 0,
        GapStatus::Occurred => 1,
        GapStatus::NotSeen => 2,
        GapStatus::Dropped => 3,
    }
}
