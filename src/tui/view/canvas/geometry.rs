//! Helpers that measure and cut up rectangles of the screen.

use ratatui::layout::Rect;

/// Converts a width or height to the type that ratatui uses, capping it at `u16::MAX`.
pub fn saturating_u16(size: usize) -> u16 {
    size.try_into().unwrap_or(u16::MAX)
}

/// Removes up to `height` rows from the top of `area`, and returns them.
pub fn split_off_top(area: &mut Rect, height: usize) -> Rect {
    let top = Rect {
        height: saturating_u16(height).min(area.height),
        ..*area
    };
    area.y += top.height;
    area.height -= top.height;
    top
}

/// Returns the first row of `area`, which is empty if `area` has no rows.
pub fn top_row(area: Rect) -> Rect {
    Rect {
        height: area.height.min(1),
        ..area
    }
}

/// Returns the last row of `area`, which must have at least one.
pub fn bottom_row(area: Rect) -> Rect {
    Rect {
        y: area.bottom() - 1,
        height: 1,
        ..area
    }
}

/// Returns `area` without its first `count` columns.
pub fn skip_columns(area: Rect, count: u16) -> Rect {
    Rect {
        x: area.x + count,
        width: area.width.saturating_sub(count),
        ..area
    }
}

/// Returns the column just to the left of `area`.
pub fn left_margin(area: Rect) -> Rect {
    Rect {
        x: area.x.saturating_sub(1),
        width: 1,
        ..area
    }
}
