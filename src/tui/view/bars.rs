//! Bars, for counts and for transfers.

use crate::tui::state::{DownloadProgressState, OutputTailState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The columns that a count takes. Anything at all takes one.
pub fn bar_length(count: u64, most: u64, width: usize) -> usize {
    let columns = (u128::from(count) * width as u128).div_ceil(most.max(1).into());
    usize::try_from(columns).unwrap_or(width).min(width)
}

pub fn progress_bar(done: u64, total: u64, width: usize) -> StyledLine {
    let filled = bar_length(done, total, width);
    StyledLine::new(StyleRole::Accent, "━".repeat(filled))
        .append(StyleRole::Border, "─".repeat(width - filled))
}

fn transfer(
    DownloadProgressState {
        label: what,
        done_bytes: done,
        total_bytes: total,
    }: &DownloadProgressState,
    width: usize,
) -> Vec<StyledLine> {
    let megabytes = |bytes: &u64| format!("{:.1}", *bytes as f64 / 1e6);
    let of = total
        .as_ref()
        .map(|total| format!(" of {}", megabytes(total)))
        .unwrap_or_default();
    let amount = StyledLine::new(StyleRole::Muted, format!("{}{of} MB", megabytes(done)));
    let bar = total.map(|total| progress_bar(*done, total, width));
    [StyledLine::new(StyleRole::Text, what).append_right_aligned(amount, width)]
        .into_iter()
        .chain(bar)
        .collect()
}

/// The last rows that fit, ending in the bar of any transfer.
pub fn output_tail_rows(output: &OutputTailState, width: usize, height: usize) -> Vec<StyledLine> {
    let mut last: Vec<StyledLine> = output
        .download
        .iter()
        .flat_map(|one| transfer(one, width))
        .collect();
    if output.rows_from_end > 0 {
        last = vec![StyledLine::new(
            StyleRole::Warn,
            format!("↓ {} more", output.rows_from_end),
        )];
    }
    let room = height.saturating_sub(last.len());
    let end = output
        .rows
        .len()
        .saturating_sub(output.rows_from_end)
        .max(room.min(output.rows.len()));
    output
        .rows
        .range(end.saturating_sub(room)..end)
        .cloned()
        .chain(last)
        .collect()
}
