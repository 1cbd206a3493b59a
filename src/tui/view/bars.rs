//! Bars, for counts and for transfers.

use crate::tui::look::{Role, Row};
use crate::tui::state::{Output, Transfer};

/// The columns that a count takes. Anything at all takes one.
pub fn length(count: u64, most: u64, width: usize) -> usize {
    let columns = (u128::from(count) * width as u128).div_ceil(most.max(1).into());
    usize::try_from(columns).unwrap_or(width).min(width)
}

pub fn gauge(done: u64, total: u64, width: usize) -> Row {
    let filled = length(done, total, width);
    Row::of(Role::Accent, "━".repeat(filled)).and(Role::Border, "─".repeat(width - filled))
}

fn transfer(Transfer { what, done, total }: &Transfer, width: usize) -> Vec<Row> {
    let megabytes = |bytes: &u64| format!("{:.1}", *bytes as f64 / 1e6);
    let of = total
        .as_ref()
        .map(|total| format!(" of {}", megabytes(total)))
        .unwrap_or_default();
    let amount = Row::of(Role::Muted, format!("{}{of} MB", megabytes(done)));
    let bar = total.map(|total| gauge(*done, total, width));
    [Row::of(Role::Text, what).spread(amount, width)]
        .into_iter()
        .chain(bar)
        .collect()
}

/// The last rows that fit, ending in the bar of any transfer.
pub fn tail(output: &Output, width: usize, height: usize) -> Vec<Row> {
    let mut last: Vec<Row> = output
        .transfer
        .iter()
        .flat_map(|one| transfer(one, width))
        .collect();
    if output.back > 0 {
        last = vec![Row::of(Role::Warn, format!("↓ {} more", output.back))];
    }
    let room = height.saturating_sub(last.len());
    let end = output
        .rows
        .len()
        .saturating_sub(output.back)
        .max(room.min(output.rows.len()));
    output
        .rows
        .range(end.saturating_sub(room)..end)
        .cloned()
        .chain(last)
        .collect()
}
