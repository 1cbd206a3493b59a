//! Scales and builds the horizontal bars that show a count or the progress of some work.

use crate::tui::styling::{StyleRole, StyledLine};

/// Returns the number of columns in the bar for `count`, where `max_count` fills `width` columns.
/// Rounds up, so that any count above zero is visible.
pub fn bar_length(count: u64, max_count: u64, width: usize) -> usize {
    let columns = (u128::from(count) * width as u128).div_ceil(max_count.max(1).into());
    usize::try_from(columns).unwrap_or(width).min(width)
}

/// Returns a bar of `width` columns, filled in the proportion of `done` to `total`.
pub fn progress_bar(done: u64, total: u64, width: usize) -> StyledLine {
    let filled = bar_length(done, total, width);
    StyledLine::new(StyleRole::Accent, "━".repeat(filled))
        .append(StyleRole::Border, "─".repeat(width - filled))
}
