//! Lays out the latest lines of output that is still growing, such as that of a build or of an
//! agent's session.

use super::bars::progress_bar;
use crate::tui::state::{DownloadProgressState, OutputTailState};
use crate::tui::styling::{StyleRole, StyledLine};

const BYTES_PER_MEGABYTE: f64 = 1e6;

/// Returns the lines of `output` that fit in `height` rows at its scroll position. They end with
/// the number of lines below if the user has scrolled up, or else with any download's progress.
pub fn output_tail_lines(output: &OutputTailState, width: usize, height: usize) -> Vec<StyledLine> {
    let status_lines = if output.rows_from_end > 0 {
        let text = format!("↓ {} more", output.rows_from_end);
        vec![StyledLine::new(StyleRole::Warn, text)]
    } else if let Some(download) = &output.download {
        download_lines(download, width)
    } else {
        Vec::new()
    };

    let available_rows = height.saturating_sub(status_lines.len());
    let line_count = output.rows.len();
    // Scrolling to the very top still leaves a full page of lines in view.
    let first_page_end = available_rows.min(line_count);
    let end = line_count
        .saturating_sub(output.rows_from_end)
        .max(first_page_end);
    let start = end.saturating_sub(available_rows);

    let visible_lines = output.rows.range(start..end).cloned();
    visible_lines.chain(status_lines).collect()
}

/// Returns a line with a download's name and size so far, and a progress bar under it if the total
/// size is known.
fn download_lines(download: &DownloadProgressState, width: usize) -> Vec<StyledLine> {
    let done = format_megabytes(download.done_bytes);
    let amount = match download.total_bytes {
        Some(total_bytes) => format!("{done} of {} MB", format_megabytes(total_bytes)),
        None => format!("{done} MB"),
    };
    let caption = StyledLine::new(StyleRole::Text, &download.label)
        .append_right_aligned(StyledLine::new(StyleRole::Muted, amount), width);

    let mut lines = vec![caption];
    if let Some(total_bytes) = download.total_bytes {
        lines.push(progress_bar(download.done_bytes, total_bytes, width));
    }
    lines
}

fn format_megabytes(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / BYTES_PER_MEGABYTE)
}
