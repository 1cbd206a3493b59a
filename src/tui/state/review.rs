//! The state of the Review screen, which lists what the user's change to Beacon does.

use super::{ComparisonChoice, ListCursor, ScrollState};
use crate::base::error::{Result, UserError};
use crate::engine::jobs::review::{ChangeReview, EventField, ExampleEventQuery, ReviewItem};

/// The latest comparison of the work tree, and the user's position in it.
#[derive(Default)]
pub struct ReviewScreenState {
    /// What was last compared, or is being compared.
    pub choice: ComparisonChoice,
    /// The latest result. It stays on the screen while the next is being made.
    pub review: Option<ChangeReview>,
    pub freshness: ReviewFreshness,
    /// How the files have changed since the comparison that is in progress began.
    pub freshness_of_next: ReviewFreshness,
    /// Why the latest comparison has no result, such as a compile error.
    pub error: Option<UserError>,
    /// Why the items have no states, if their runs could not be checked against the mappings.
    pub assessment_error: Option<UserError>,
    /// Whether those states are still being worked out.
    pub is_assessing: bool,
    pub cursor: ListCursor,
    /// Whether the selected item's details fill the screen.
    pub is_item_open: bool,
    pub detail_scroll: ScrollState,
    /// The two events that were last read for an item.
    pub example_event: Option<(ExampleEventQuery, Result<Vec<EventField>>)>,
}

/// Whether a result still describes the files on disk. Later variants are worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReviewFreshness {
    #[default]
    Current,
    /// A scenario, a gap or a mapping has changed, but the build has not.
    SuiteChanged,
    /// Beacon's sources have changed, or a newer comparison has not finished.
    Outdated,
}

impl ReviewScreenState {
    pub fn items(&self) -> &[ReviewItem] {
        self.review.as_ref().map_or(&[], |review| &review.items)
    }

    pub fn selected(&self) -> Option<&ReviewItem> {
        self.items().get(self.cursor.index)
    }

    /// Returns the result, unless it is about sources that have changed since.
    pub fn usable_review(&self) -> Option<&ChangeReview> {
        let is_usable = self.freshness != ReviewFreshness::Outdated;
        self.review.as_ref().filter(|_| is_usable)
    }

    /// Selects `previous` again after the items have been replaced. If it is gone, the cursor goes to
    /// the first item, which is the most important.
    pub fn restore_selection(&mut self, previous: Option<&ReviewItem>) {
        let mut items = self.items().iter();
        let index = previous.and_then(|previous| items.position(|item| item.is_same_as(previous)));
        if index.is_none() {
            self.is_item_open = false;
            self.detail_scroll = ScrollState::default();
        }
        self.cursor.index = index.unwrap_or(0);
    }
}
