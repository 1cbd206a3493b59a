//! What every pane draws with: boxes, lists and scrolling text.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{
    ClickTarget, DashboardScreen, DashboardState, ListCursor, PagerState, PendingResult,
    RunScreenPane, TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// A part of the screen to draw on.
pub struct DashboardCanvas<'a> {
    pub state: &'a DashboardState,
    buffer: &'a mut Buffer,
    /// Where the terminal's cursor shows, while the user types.
    pub text_cursor_position: Option<Position>,
}

/// What is written on a pane's border.
#[derive(Default)]
pub struct PaneBorder {
    pub title: StyledLine,
    pub border_role: Option<StyleRole>,
    /// At the right of the top border, and of the bottom one.
    pub status: StyledLine,
    pub note: StyledLine,
}

impl PaneBorder {
    pub fn new(title: impl std::fmt::Display, focused: bool) -> Self {
        let role = if focused {
            StyleRole::Focus
        } else {
            StyleRole::Strong
        };
        // The marker shows the focus where colour cannot.
        let title = StyledLine::new(role, if focused { "› " } else { "" }).append(role, title);
        Self {
            title,
            border_role: focused.then_some(StyleRole::Focus),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_subtitle(mut self, subject: StyledLine) -> Self {
        if subject.width() > 0 {
            self.title = self.title.append_spaces(1).concat(subject);
        }
        self
    }

    #[must_use]
    pub fn with_filter(self, filter: &TextInputState) -> Self {
        if filter.is_empty() {
            self
        } else {
            self.with_subtitle(StyledLine::new(
                StyleRole::Accent,
                format!("/{}", filter.text()),
            ))
        }
    }

    #[must_use]
    pub fn with_status(self, status: StyledLine) -> Self {
        Self { status, ..self }
    }

    #[must_use]
    pub fn with_note(self, note: StyledLine) -> Self {
        Self { note, ..self }
    }
}

/// A list to draw.
pub struct ListWidget<'a> {
    pub cursor: &'a ListCursor,
    /// `None` draws it from the top, with no selection.
    pub selected: Option<usize>,
    pub item_count: usize,
    pub is_focused: bool,
    /// How many columns of the selected item's first line are in reverse video.
    pub highlight_width: u16,
    /// It has a marker only while it has the keys, since another pane shows the same selection.
    pub is_selection_shared: bool,
    /// Whether an item's first row is a heading above it.
    pub has_heading: &'a dyn Fn(usize) -> bool,
}

impl<'a> ListWidget<'a> {
    pub fn new(cursor: &'a ListCursor, length: usize, focused: bool) -> Self {
        Self {
            cursor,
            selected: Some(cursor.index),
            item_count: length,
            is_focused: focused,
            highlight_width: u16::MAX,
            is_selection_shared: false,
            has_heading: &|_| false,
        }
    }
}

impl DashboardState {
    /// A key and what it does, as the footer shows it.
    pub(super) fn key_hint(&self, scope: KeyScope, action: KeyAction, words: &str) -> StyledLine {
        StyledLine::new(StyleRole::Key, self.keymap.key_name(scope, action))
            .append_spaces(1)
            .indent_wrapped_here()
            .append(StyleRole::Muted, words)
    }
}

pub fn saturating_u16(width: usize) -> u16 {
    width.try_into().unwrap_or(u16::MAX)
}

/// Takes rows off the top of an area.
pub fn split_off_top(area: &mut Rect, height: usize) -> Rect {
    let top = Rect {
        height: saturating_u16(height).min(area.height),
        ..*area
    };
    (area.y, area.height) = (area.y + top.height, area.height - top.height);
    top
}

impl<'a> DashboardCanvas<'a> {
    pub fn new(state: &'a DashboardState, buffer: &'a mut Buffer) -> Self {
        Self {
            state,
            buffer,
            text_cursor_position: None,
        }
    }

    pub fn has_focus(&self, pane: RunScreenPane) -> bool {
        self.state.screen == DashboardScreen::Run && self.state.focus == pane
    }

    pub fn spinner_glyph(&self) -> &'static str {
        ["◐", "◓", "◑", "◒"][(self.state.now.as_millisecond() / 200).rem_euclid(4) as usize]
    }

    pub fn clear(&mut self, area: Rect) {
        ratatui::widgets::Clear.render(area, self.buffer);
        self.buffer
            .set_style(area, self.state.theme.style(StyleRole::Text));
    }

    /// Draws everything so far as the backdrop of a dialog.
    pub fn dim_as_backdrop(&mut self, area: Rect) {
        let style = self
            .state
            .theme
            .style(StyleRole::Text)
            .patch(self.state.theme.style(StyleRole::Border));
        for position in area.intersection(self.buffer.area).positions() {
            let symbol = self.buffer[position].symbol().to_owned();
            self.buffer[position].reset();
            self.buffer[position].set_symbol(&symbol).set_style(style);
        }
    }

    /// On the first line of the area, cut to its width.
    pub fn draw_row(&mut self, area: Rect, row: StyledLine) {
        if !area.intersection(self.buffer.area).is_empty() {
            self.buffer.set_line(
                area.x,
                area.y,
                &self
                    .state
                    .theme
                    .render_line(&row.clip_to_width(area.width.into())),
                area.width,
            );
        }
    }

    /// At the right of the first line of the area, over whatever is there.
    pub fn draw_row_right_aligned(&mut self, area: Rect, row: StyledLine) {
        let width = saturating_u16(row.width()).min(area.width);
        let place = Rect {
            x: area.right() - width,
            width,
            height: area.height.min(1),
            ..area
        };
        self.clear(place);
        self.draw_row(place, row);
    }

    pub fn draw_rows(&mut self, area: Rect, rows: impl IntoIterator<Item = StyledLine>) {
        area.rows()
            .zip(rows)
            .for_each(|(line, row)| self.draw_row(line, row));
    }

    pub fn draw_wrapped(&mut self, area: Rect, rows: &[StyledLine]) {
        self.draw_rows(
            area,
            rows.iter().flat_map(|row| row.wrap(area.width.into())),
        );
    }

    /// What an empty pane says.
    pub fn draw_placeholder(&mut self, area: Rect, text: &str) {
        self.draw_wrapped(area, &[StyledLine::new(StyleRole::Muted, text)]);
    }

    /// The answer if it has come and is no problem. Otherwise this draws the wait or the problem.
    pub fn loaded_or_draw_placeholder<'t, T>(
        &mut self,
        area: Rect,
        answer: &'t PendingResult<T>,
        waiting: &str,
    ) -> Option<&'t T> {
        match answer {
            Some(Ok(answer)) => return Some(answer),
            Some(Err(problem)) => self.draw_wrapped(area, &StyledLine::from_error(problem)),
            None => self.draw_placeholder(area, waiting),
        }
        None
    }

    /// Draws a box, and returns its inside less a column of margin on each side.
    pub fn draw_pane(
        &mut self,
        area: Rect,
        PaneBorder {
            title,
            border_role: border,
            status,
            note,
        }: PaneBorder,
    ) -> Rect {
        let style = self.state.theme.style(border.unwrap_or(StyleRole::Border));
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(style)
            .render(area, self.buffer);
        let padded = |row: StyledLine| {
            if row.width() == 0 {
                row
            } else {
                StyledLine::default()
                    .append_spaces(1)
                    .concat(row)
                    .append_spaces(1)
            }
        };
        let edge = area.inner(Margin::new(1, 0));
        let width = usize::from(edge.width);
        // The title gives way to the status only down to half of the width.
        let status = Some(padded(status))
            .filter(|status| status.width() + (title.width() + 2).min(width / 2) <= width);
        let status = status.unwrap_or_default();
        let title = padded(title.clip_to_width(width.saturating_sub(status.width() + 2)));
        self.clear(Rect {
            width: saturating_u16(title.width()).min(edge.width),
            height: edge.height.min(1),
            ..edge
        });
        self.draw_row(edge, title);
        self.draw_row_right_aligned(edge, status);
        if area.height > 1 {
            self.draw_row_right_aligned(
                Rect {
                    y: area.bottom() - 1,
                    height: 1,
                    ..edge
                },
                padded(note.clip_to_width(width.saturating_sub(2))),
            );
        }
        area.inner(Margin::new(2, 1))
    }

    /// Only the items in view are built. The selection's marker goes in the left margin.
    pub fn draw_list(
        &mut self,
        area: Rect,
        list: &ListWidget<'_>,
        item: impl Fn(usize) -> Vec<StyledLine>,
    ) {
        if area.is_empty() || list.item_count == 0 {
            return;
        }
        let (height, last) = (usize::from(area.height), list.item_count - 1);
        // The first item of the fullest window that ends with a given one.
        let first_for = |end: usize| {
            let mut used = 0;
            let fits = |index: &usize| {
                used += item(*index).len().max(1);
                used <= height
            };
            (0..=end).rev().take_while(fits).last().unwrap_or(end)
        };
        let top = list
            .selected
            .map(|selected| selected.min(last))
            .map_or(0, |selected| {
                // Some of what follows the selection stays in view.
                let more = if item(selected).len() > 1 {
                    0
                } else {
                    (height / 6).min(3)
                };
                let ahead = first_for((selected + more).min(last)).min(selected);
                list.cursor
                    .first_visible
                    .get()
                    .min(first_for(last))
                    .clamp(ahead, selected)
            });
        let (mut rest, mut shown) = (area, 0);
        for index in (top..=last).take(height) {
            let rows = item(index);
            let place = split_off_top(&mut rest, rows.len());
            shown += usize::from(usize::from(place.height) == rows.len());
            self.draw_rows(place, rows);
            let (mut own, is_selected) = (place, list.selected == Some(index));
            split_off_top(&mut own, (list.has_heading)(index).into());
            self.state.click_targets.add(
                own,
                ClickTarget::Item {
                    index,
                    is_selected: is_selected && list.is_focused,
                },
            );
            if is_selected && (list.is_focused || !list.is_selection_shared) && !own.is_empty() {
                self.select(own, list);
            }
            if rest.is_empty() {
                break;
            }
        }
        list.cursor.first_visible.set(top);
        list.cursor.visible_count.set(shown);
        self.draw_scrollbar(area, top, shown, list.item_count);
    }

    fn select(&mut self, place: Rect, list: &ListWidget<'_>) {
        let marker = StyledLine::new(
            if list.is_focused {
                StyleRole::Focus
            } else {
                StyleRole::Muted
            },
            "▌",
        );
        self.draw_rows(
            Rect {
                x: place.x.saturating_sub(1),
                width: 1,
                ..place
            },
            std::iter::repeat(marker),
        );
        if list.is_focused {
            let style = self
                .state
                .theme
                .style(StyleRole::Text)
                .patch(self.state.theme.style(StyleRole::Selection));
            for position in (Rect {
                width: place.width.min(list.highlight_width),
                height: 1,
                ..place
            })
            .positions()
            {
                let cell = &mut self.buffer[position];
                (cell.fg, cell.bg, cell.modifier) = Default::default();
                cell.set_style(style);
            }
        }
    }

    pub fn draw_pager(&mut self, area: Rect, pager: &PagerState) {
        self.draw_pager_with_search(area, pager, "", None);
    }

    /// With the matches of `needle` marked, and a marker beside one row.
    pub fn draw_pager_with_search(
        &mut self,
        area: Rect,
        pager: &PagerState,
        needle: &str,
        pointed: Option<usize>,
    ) {
        if area.is_empty() {
            return;
        }
        let window = pager.viewport(area.width.into(), area.height.into());
        for (place, (index, line)) in area.rows().zip(&window.lines) {
            self.draw_row(place, line.highlight_matches(needle));
            if Some(*index) == pointed {
                self.draw_row(
                    Rect {
                        x: place.x.saturating_sub(1),
                        width: 1,
                        ..place
                    },
                    StyledLine::new(StyleRole::Focus, "▌"),
                );
            }
        }
        self.draw_scrollbar(area, window.top, window.lines.len(), window.total_lines);
    }

    /// On the border to the right of a pane's inside.
    pub fn draw_scrollbar(&mut self, area: Rect, top: usize, shown: usize, length: usize) {
        let height = usize::from(area.height);
        if shown < length && height > 1 {
            let size = (height * shown / length).clamp(1, height - 1);
            let start = ((height - size) * top)
                .div_ceil(length - shown)
                .min(height - size);
            let thumb = Rect::new(
                area.right() + 1,
                area.y + saturating_u16(start),
                1,
                saturating_u16(size),
            );
            for position in thumb.intersection(self.buffer.area).positions() {
                self.buffer[position].set_symbol("┃");
            }
        }
    }

    /// The text that is being typed, with the terminal's cursor in it.
    pub fn draw_text_field(&mut self, area: Rect, field: &TextInputState) {
        let (text, column) = field.visible_text(area.width.into());
        self.draw_row(area, StyledLine::new(StyleRole::Strong, text));
        self.text_cursor_position = (!area.is_empty())
            .then(|| Position::new(area.x + saturating_u16(column).min(area.width - 1), area.y));
    }
}
