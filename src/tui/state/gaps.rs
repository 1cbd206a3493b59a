//! The state of the Gaps screen. A gap is a known fault of Beacon or of an agent, which does not
//! make a run fail. One fault may have a gap for each agent, and those share a row.

use super::{ListCursor, PendingResult, TextInputState};
use crate::base::error::Result;
use crate::engine::jobs::gaps::{GapFilter, GapListEntry, group_by_fault};
use crate::tui::keys::CursorMotion;

/// The list of known gaps and the user's position in it.
#[derive(Default)]
pub struct GapsScreenState {
    /// Every gap, the worst first.
    pub entries: PendingResult<Vec<GapListEntry>>,
    pub filter: TextInputState,
    /// The gaps of each fault that pass the filter. No row is empty.
    pub rows: Vec<Vec<GapListEntry>>,
    pub cursor: ListCursor,
    /// Which gap of the selected row is selected.
    pub index_in_row: usize,
}

impl GapsScreenState {
    /// Returns the gaps, or an empty list if they are still loading or could not be read.
    pub fn loaded_entries(&self) -> &[GapListEntry] {
        match &self.entries {
            Some(Ok(gaps)) => gaps,
            Some(Err(_)) | None => &[],
        }
    }

    pub fn selected_row(&self) -> &[GapListEntry] {
        self.rows.get(self.cursor.index).map_or(&[], Vec::as_slice)
    }

    pub fn selected(&self) -> Option<&GapListEntry> {
        self.selected_row().get(self.index_in_row)
    }

    pub fn move_by(&mut self, motion: CursorMotion) {
        self.cursor.move_by(motion, self.rows.len());
        self.index_in_row = 0;
    }

    /// Replaces the list. The selection stays on its gap, or else in its row if that gap was dropped.
    pub fn load(&mut self, gaps: Result<Vec<GapListEntry>>) {
        let selected = self.selected().map(|gap| (gap.id.clone(), gap.severity()));
        self.entries = Some(gaps);
        self.apply_filter();

        let is_selected = |gap: &GapListEntry| Some((gap.id.clone(), gap.severity())) == selected;
        let row_index = self.rows.iter().position(|row| row.iter().any(is_selected));
        self.cursor.restore_selection(row_index, self.rows.len());
        let index_in_row = self.selected_row().iter().position(is_selected);
        self.index_in_row = index_in_row.unwrap_or(0);
    }

    /// Applies the filter after it has changed, and selects the gap with that id, or else the worst.
    pub fn refilter(&mut self) {
        self.apply_filter();
        self.move_by(CursorMotion::First);
        let typed_id = self.filter.text().trim();
        for (row_index, row) in self.rows.iter().enumerate() {
            if let Some(index) = row.iter().position(|gap| gap.id == typed_id) {
                self.cursor.index = row_index;
                self.index_in_row = index;
            }
        }
    }

    fn apply_filter(&mut self) {
        let filter = GapFilter::from_text(self.filter.text());
        let mut gaps = self.loaded_entries().to_vec();
        gaps.retain(|gap| filter.matches(gap));
        self.rows = group_by_fault(&gaps).map(<[_]>::to_vec).collect();
    }
}
