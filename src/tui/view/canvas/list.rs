//! Draws a scrolling list with a selection. An item may take several rows.

use std::iter;

use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};

use super::geometry::{left_margin, split_off_top};
use super::{DashboardCanvas, SELECTION_MARKER};
use crate::tui::state::{ClickTarget, ListCursor};
use crate::tui::styling::{StyleRole, StyledLine};

/// The largest number of items after the selected one that scrolling keeps in view.
const MAX_LOOKAHEAD_ITEMS: usize = 3;

/// The options for [`DashboardCanvas::draw_list`]: everything about a list except its items' text.
pub struct ListWidget<'a> {
    /// The list's scroll position, which drawing both reads and updates.
    pub cursor: &'a ListCursor,
    /// The index of the selected item. `None` draws the list from the top, with no selection.
    pub selected: Option<usize>,
    pub item_count: usize,
    /// Whether the list has the keyboard focus. Only then is its selection highlighted.
    pub is_focused: bool,
    /// The number of columns to highlight on the selected item's first row.
    pub highlight_width: u16,
    /// Whether another pane shows the same selection. If so, this list draws its selection marker
    /// only while it has the focus.
    pub is_selection_shared: bool,
    /// Returns whether the first line of the item at an index is a group heading. A heading is
    /// neither highlighted nor clickable.
    pub has_heading: &'a dyn Fn(usize) -> bool,
}

impl<'a> ListWidget<'a> {
    /// Returns a list without headings that highlights the whole width of the cursor's item.
    pub fn new(cursor: &'a ListCursor, item_count: usize, is_focused: bool) -> Self {
        Self {
            cursor,
            selected: Some(cursor.index),
            item_count,
            is_focused,
            highlight_width: u16::MAX,
            is_selection_shared: false,
            has_heading: &|_| false,
        }
    }

    /// Returns the index of the first item to draw. The list scrolls as little as it can from the
    /// previous frame to show the selected item. The list must not be empty.
    fn scroll_position(
        &self,
        height: usize,
        item_lines: &impl Fn(usize) -> Vec<StyledLine>,
    ) -> usize {
        let Some(selected) = self.selected else {
            return 0;
        };
        let last_index = self.item_count - 1;
        let selected = selected.min(last_index);

        // A few items after the selection stay in view, fewer in a short pane. An item of several
        // rows gets no such lookahead, because it needs the room itself.
        let is_multiline = item_lines(selected).len() > 1;
        let lookahead = if is_multiline {
            0
        } else {
            (height / 6).min(MAX_LOOKAHEAD_ITEMS)
        };
        let last_wanted = (selected + lookahead).min(last_index);
        let min_position = window_start(last_wanted, height, item_lines).min(selected);
        let last_page_position = window_start(last_index, height, item_lines);

        let previous_position = self.cursor.first_visible.get();
        previous_position
            .min(last_page_position)
            .clamp(min_position, selected)
    }
}

/// Returns the index of the first visible item when `end_index` is the last one in `height` rows.
/// That is `end_index` itself if no earlier item fits as well.
fn window_start(
    end_index: usize,
    height: usize,
    item_lines: &impl Fn(usize) -> Vec<StyledLine>,
) -> usize {
    let mut start_index = end_index;
    let mut used_rows = 0;
    for index in (0..=end_index).rev() {
        used_rows += item_lines(index).len().max(1);
        if used_rows > height {
            break;
        }
        start_index = index;
    }
    start_index
}

impl DashboardCanvas<'_> {
    /// Draws the visible items of a list and its scrollbar, makes the items clickable, and stores
    /// the scroll position in the list's cursor.
    ///
    /// `item_lines` returns the lines of the item at an index. It is called only for the items
    /// that have to be measured or drawn, so a long list costs no more than a short one.
    pub fn draw_list(
        &mut self,
        area: Rect,
        list: &ListWidget<'_>,
        item_lines: impl Fn(usize) -> Vec<StyledLine>,
    ) {
        if area.is_empty() || list.item_count == 0 {
            return;
        }
        let height = usize::from(area.height);
        let first_visible = list.scroll_position(height, &item_lines);

        let mut remaining_area = area;
        let mut fully_visible_count = 0;
        for index in (first_visible..list.item_count).take(height) {
            let lines = item_lines(index);
            let item_area = split_off_top(&mut remaining_area, lines.len());
            if usize::from(item_area.height) == lines.len() {
                fully_visible_count += 1;
            }
            self.draw_list_item(item_area, list, index, lines);
            if remaining_area.is_empty() {
                break;
            }
        }

        list.cursor.first_visible.set(first_visible);
        list.cursor.visible_count.set(fully_visible_count);
        self.draw_scrollbar(area, first_visible, fully_visible_count, list.item_count);
    }

    /// Draws one item, makes it clickable, and marks it if it is selected.
    fn draw_list_item(
        &mut self,
        mut area: Rect,
        list: &ListWidget<'_>,
        index: usize,
        lines: Vec<StyledLine>,
    ) {
        self.draw_rows(area, lines);
        if (list.has_heading)(index) {
            split_off_top(&mut area, 1);
        }

        let is_selected = list.selected == Some(index);
        let click_target = ClickTarget::Item {
            index,
            is_selected: is_selected && list.is_focused,
        };
        self.state.click_targets.add(area, click_target);

        if !is_selected || area.is_empty() {
            return;
        }
        if list.is_focused {
            self.draw_selection_marker(area, StyleRole::Focus);
            self.highlight_first_row(area, list.highlight_width);
        } else if !list.is_selection_shared {
            self.draw_selection_marker(area, StyleRole::Muted);
        }
    }

    /// Draws a bar in the margin to the left of every row of `item_area`.
    fn draw_selection_marker(&mut self, item_area: Rect, role: StyleRole) {
        let marker = StyledLine::new(role, SELECTION_MARKER);
        self.draw_rows(left_margin(item_area), iter::repeat(marker));
    }

    /// Replaces the style of up to `max_width` cells on the first row of `item_area` with the
    /// style of a selection.
    fn highlight_first_row(&mut self, item_area: Rect, max_width: u16) {
        let style = self.style_over_background(StyleRole::Selection);
        let highlight = Rect {
            width: item_area.width.min(max_width),
            height: 1,
            ..item_area
        };
        for position in highlight.positions() {
            let cell = &mut self.buffer[position];
            cell.fg = Color::Reset;
            cell.bg = Color::Reset;
            cell.modifier = Modifier::empty();
            cell.set_style(style);
        }
    }
}
