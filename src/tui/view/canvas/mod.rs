//! The drawing operations that all panes share: lines of text, bordered boxes, lists, scrolling
//! text and text fields.

mod geometry;
mod list;
mod pane;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Clear, Widget};

pub use self::geometry::{bottom_row, saturating_u16, skip_columns, split_off_top, top_row};
pub use self::list::ListWidget;
pub use self::pane::{PANE_FRAME_HEIGHT, PANE_FRAME_WIDTH, PaneBorder};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{
    DashboardScreen, DashboardState, PagerState, PendingResult, RunScreenPane, ScrollState,
    TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

const SPINNER_GLYPHS: [&str; 4] = ["◐", "◓", "◑", "◒"];
const SPINNER_STEP_MILLISECONDS: i64 = 200;

/// The glyph in a pane's left margin that points at the selected item or line.
const SELECTION_MARKER: &str = "▌";

/// The frame that is being drawn, together with the state that it shows.
pub struct DashboardCanvas<'a> {
    pub state: &'a DashboardState,
    buffer: &'a mut Buffer,
    /// Where to show the terminal's cursor. `None` hides it, as when no text field was drawn.
    pub text_cursor_position: Option<Position>,
}

impl<'a> DashboardCanvas<'a> {
    pub fn new(state: &'a DashboardState, buffer: &'a mut Buffer) -> Self {
        Self {
            state,
            buffer,
            text_cursor_position: None,
        }
    }

    /// Whether the Run screen is shown and `pane` has its keyboard focus.
    pub fn has_focus(&self, pane: RunScreenPane) -> bool {
        self.state.screen == DashboardScreen::Run && self.state.focus == pane
    }

    /// Returns the glyph that every spinner shows at the state's current time.
    pub fn spinner_glyph(&self) -> &'static str {
        let step = self.state.now.as_millisecond() / SPINNER_STEP_MILLISECONDS;
        SPINNER_GLYPHS[step.rem_euclid(SPINNER_GLYPHS.len() as i64) as usize]
    }

    /// Erases `area` to the theme's background.
    pub fn clear(&mut self, area: Rect) {
        Clear.render(area, self.buffer);
        self.buffer
            .set_style(area, self.state.theme.style(StyleRole::Text));
    }

    /// Restyles what is already drawn in `area` in the colour of borders, so that a dialog stands
    /// out against it.
    pub fn dim_as_backdrop(&mut self, area: Rect) {
        let style = self.style_over_background(StyleRole::Border);
        for position in area.intersection(self.buffer.area).positions() {
            let cell = &mut self.buffer[position];
            let symbol = cell.symbol().to_owned();
            cell.reset();
            cell.set_symbol(&symbol).set_style(style);
        }
    }

    /// Draws `line` on the first row of `area`, clipped to its width.
    pub fn draw_row(&mut self, area: Rect, line: StyledLine) {
        if area.intersection(self.buffer.area).is_empty() {
            return;
        }
        let clipped = line.clip_to_width(area.width.into());
        let rendered = self.state.theme.render_line(&clipped);
        self.buffer.set_line(area.x, area.y, &rendered, area.width);
    }

    /// Draws `line` at the right end of the first row of `area`, erasing whatever is under it.
    pub fn draw_row_right_aligned(&mut self, area: Rect, line: StyledLine) {
        let width = saturating_u16(line.width()).min(area.width);
        let line_area = Rect {
            x: area.right() - width,
            width,
            ..top_row(area)
        };
        self.clear(line_area);
        self.draw_row(line_area, line);
    }

    /// Draws one line on each row of `area`, from the top, until either runs out.
    pub fn draw_rows(&mut self, area: Rect, lines: impl IntoIterator<Item = StyledLine>) {
        for (row, line) in area.rows().zip(lines) {
            self.draw_row(row, line);
        }
    }

    /// Draws `lines` from the top of `area`, wrapping each to its width.
    pub fn draw_wrapped(&mut self, area: Rect, lines: &[StyledLine]) {
        let wrapped = lines.iter().flat_map(|line| line.wrap(area.width.into()));
        self.draw_rows(area, wrapped);
    }

    /// Draws the muted text that a pane shows when it has no content.
    pub fn draw_placeholder(&mut self, area: Rect, text: &str) {
        self.draw_wrapped(area, &[StyledLine::new(StyleRole::Muted, text)]);
    }

    /// Returns the value of `result` if it has loaded. Otherwise draws the error, or
    /// `loading_text` if there is no result yet, and returns `None`.
    pub fn loaded_or_draw_placeholder<'t, T>(
        &mut self,
        area: Rect,
        result: &'t PendingResult<T>,
        loading_text: &str,
    ) -> Option<&'t T> {
        match result {
            Some(Ok(value)) => return Some(value),
            Some(Err(error)) => self.draw_wrapped(area, &StyledLine::from_error(error)),
            None => self.draw_placeholder(area, loading_text),
        }
        None
    }

    /// Draws the visible part of a scrolling text, and its scrollbar.
    pub fn draw_pager(&mut self, area: Rect, pager: &PagerState) {
        self.draw_pager_with_search(area, pager, "", None);
    }

    /// Draws the visible part of a scrolling text, with the matches of `search_text` highlighted
    /// and a marker beside `marked_row`, which is an index into the pager's unwrapped rows.
    pub fn draw_pager_with_search(
        &mut self,
        area: Rect,
        pager: &PagerState,
        search_text: &str,
        marked_row: Option<usize>,
    ) {
        if area.is_empty() {
            return;
        }

        let viewport = pager.viewport(area.width.into(), area.height.into());
        for (screen_row, (row_index, line)) in area.rows().zip(&viewport.lines) {
            self.draw_row(screen_row, line.highlight_matches(search_text));
            if Some(*row_index) == marked_row {
                let marker = StyledLine::new(StyleRole::Focus, SELECTION_MARKER);
                self.draw_row(geometry::left_margin(screen_row), marker);
            }
        }
        self.draw_scrollbar(
            area,
            viewport.top,
            viewport.lines.len(),
            viewport.total_lines,
        );
    }

    /// Draws the visible part of lines that are laid out afresh for each frame, and their scrollbar.
    pub fn draw_scrolled(&mut self, area: Rect, lines: Vec<StyledLine>, scroll: &ScrollState) {
        let height = usize::from(area.height);
        let line_count = lines.len();
        let first_visible = scroll.first_visible_line(height, line_count);
        self.draw_rows(area, lines.into_iter().skip(first_visible));
        self.draw_scrollbar(area, first_visible, height, line_count);
    }

    /// Draws a scrollbar's thumb on the right border of the pane whose content area is `area`.
    /// Draws nothing if all the content is visible.
    pub fn draw_scrollbar(
        &mut self,
        area: Rect,
        first_visible: usize,
        visible_count: usize,
        total_count: usize,
    ) {
        let height = usize::from(area.height);
        if visible_count >= total_count || height <= 1 {
            return;
        }

        // The thumb never fills the track, so that it has room to move. Its offset is rounded up,
        // so that it is at the very top only when the content is.
        let thumb_height = (height * visible_count / total_count).clamp(1, height - 1);
        let max_offset = height - thumb_height;
        let offset = (max_offset * first_visible)
            .div_ceil(total_count - visible_count)
            .min(max_offset);
        // `area.right()` is the pane's one-column margin, so the border is the column after it.
        let thumb = Rect::new(
            area.right() + 1,
            area.y + saturating_u16(offset),
            1,
            saturating_u16(thumb_height),
        );
        for position in thumb.intersection(self.buffer.area).positions() {
            self.buffer[position].set_symbol("┃");
        }
    }

    /// Draws the text that the user is typing, and places the terminal's cursor in it.
    pub fn draw_text_field(&mut self, area: Rect, input: &TextInputState) {
        let (text, cursor_column) = input.visible_text(area.width.into());
        self.draw_row(area, StyledLine::new(StyleRole::Strong, text));

        self.text_cursor_position = if area.is_empty() {
            None
        } else {
            let cursor_column = saturating_u16(cursor_column).min(area.width - 1);
            Some(Position::new(area.x + cursor_column, area.y))
        };
    }

    /// Returns the style of `role`, with whatever it leaves unset taken from plain text.
    fn style_over_background(&self, role: StyleRole) -> Style {
        let theme = &self.state.theme;
        theme.style(StyleRole::Text).patch(theme.style(role))
    }
}

impl DashboardState {
    /// Returns the name of the key bound to `action`, followed by `description`, styled like the
    /// hints in the footer.
    pub(super) fn key_hint(
        &self,
        scope: KeyScope,
        action: KeyAction,
        description: &str,
    ) -> StyledLine {
        StyledLine::new(StyleRole::Key, self.keymap.key_name(scope, action))
            .append_spaces(1)
            .indent_wrapped_here()
            .append(StyleRole::Muted, description)
    }
}
