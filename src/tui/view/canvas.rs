//! What every pane draws with: boxes, lists and scrolling text.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Awaited, Cursor, Field, Pager, Pane, Screen, Spot, State};

/// A part of the screen to draw on.
pub struct Canvas<'a> {
    pub state: &'a State,
    buffer: &'a mut Buffer,
    /// Where the terminal's cursor shows, while the user types.
    pub caret: Option<Position>,
}

/// What is written on a pane's border.
#[derive(Default)]
pub struct Chrome {
    pub title: Row,
    pub border: Option<Role>,
    /// At the right of the top border, and of the bottom one.
    pub status: Row,
    pub note: Row,
}

impl Chrome {
    pub fn new(title: impl std::fmt::Display, focused: bool) -> Self {
        let role = if focused { Role::Focus } else { Role::Strong };
        // The marker shows the focus where colour cannot.
        let title = Row::of(role, if focused { "› " } else { "" }).and(role, title);
        Self {
            title,
            border: focused.then_some(Role::Focus),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn about(mut self, subject: Row) -> Self {
        if subject.width() > 0 {
            self.title = self.title.gap(1).join(subject);
        }
        self
    }

    #[must_use]
    pub fn filtered(self, filter: &Field) -> Self {
        if filter.is_empty() {
            self
        } else {
            self.about(Row::of(Role::Accent, format!("/{}", filter.text())))
        }
    }

    #[must_use]
    pub fn status(self, status: Row) -> Self {
        Self { status, ..self }
    }

    #[must_use]
    pub fn note(self, note: Row) -> Self {
        Self { note, ..self }
    }
}

/// A list to draw.
pub struct List<'a> {
    pub cursor: &'a Cursor,
    /// `None` draws it from the top, with no selection.
    pub selected: Option<usize>,
    pub length: usize,
    pub focused: bool,
    /// How many columns of the selected item's first line are in reverse video.
    pub reach: u16,
    /// It has a marker only while it has the keys, since another pane shows the same selection.
    pub is_shared: bool,
    /// Whether an item's first row is a heading above it.
    pub is_headed: &'a dyn Fn(usize) -> bool,
}

impl<'a> List<'a> {
    pub fn new(cursor: &'a Cursor, length: usize, focused: bool) -> Self {
        Self {
            cursor,
            selected: Some(cursor.index),
            length,
            focused,
            reach: u16::MAX,
            is_shared: false,
            is_headed: &|_| false,
        }
    }
}

impl State {
    /// A key and what it does, as the footer shows it.
    pub(super) fn hint(&self, scope: Scope, action: Action, words: &str) -> Row {
        Row::of(Role::Key, self.keys.name(scope, action))
            .gap(1)
            .hang()
            .and(Role::Muted, words)
    }
}

pub fn columns(width: usize) -> u16 {
    width.try_into().unwrap_or(u16::MAX)
}

/// Takes rows off the top of an area.
pub fn cut_top(area: &mut Rect, height: usize) -> Rect {
    let top = Rect {
        height: columns(height).min(area.height),
        ..*area
    };
    (area.y, area.height) = (area.y + top.height, area.height - top.height);
    top
}

impl<'a> Canvas<'a> {
    pub fn new(state: &'a State, buffer: &'a mut Buffer) -> Self {
        Self {
            state,
            buffer,
            caret: None,
        }
    }

    pub fn has_focus(&self, pane: Pane) -> bool {
        self.state.screen == Screen::Run && self.state.focus == pane
    }

    pub fn spinner(&self) -> &'static str {
        ["◐", "◓", "◑", "◒"][(self.state.now.as_millisecond() / 200).rem_euclid(4) as usize]
    }

    pub fn clear(&mut self, area: Rect) {
        ratatui::widgets::Clear.render(area, self.buffer);
        self.buffer
            .set_style(area, self.state.theme.style(Role::Text));
    }

    /// Draws everything so far as the backdrop of a dialog.
    pub fn fade(&mut self, area: Rect) {
        let style = self
            .state
            .theme
            .style(Role::Text)
            .patch(self.state.theme.style(Role::Border));
        for position in area.intersection(self.buffer.area).positions() {
            let symbol = self.buffer[position].symbol().to_owned();
            self.buffer[position].reset();
            self.buffer[position].set_symbol(&symbol).set_style(style);
        }
    }

    /// On the first line of the area, cut to its width.
    pub fn row(&mut self, area: Rect, row: Row) {
        if !area.intersection(self.buffer.area).is_empty() {
            self.buffer.set_line(
                area.x,
                area.y,
                &self.state.theme.paint(&row.clip(area.width.into())),
                area.width,
            );
        }
    }

    /// At the right of the first line of the area, over whatever is there.
    pub fn row_at_right(&mut self, area: Rect, row: Row) {
        let width = columns(row.width()).min(area.width);
        let place = Rect {
            x: area.right() - width,
            width,
            height: area.height.min(1),
            ..area
        };
        self.clear(place);
        self.row(place, row);
    }

    pub fn rows(&mut self, area: Rect, rows: impl IntoIterator<Item = Row>) {
        area.rows()
            .zip(rows)
            .for_each(|(line, row)| self.row(line, row));
    }

    pub fn wrapped(&mut self, area: Rect, rows: &[Row]) {
        self.rows(
            area,
            rows.iter().flat_map(|row| row.wrap(area.width.into())),
        );
    }

    /// What an empty pane says.
    pub fn empty(&mut self, area: Rect, text: &str) {
        self.wrapped(area, &[Row::of(Role::Muted, text)]);
    }

    /// The answer if it has come and is no problem. Otherwise this draws the wait or the problem.
    pub fn awaited<'t, T>(
        &mut self,
        area: Rect,
        answer: &'t Awaited<T>,
        waiting: &str,
    ) -> Option<&'t T> {
        match answer {
            Some(Ok(answer)) => return Some(answer),
            Some(Err(problem)) => self.wrapped(area, &Row::problem(problem)),
            None => self.empty(area, waiting),
        }
        None
    }

    /// Draws a box, and returns its inside less a column of margin on each side.
    pub fn pane(
        &mut self,
        area: Rect,
        Chrome {
            title,
            border,
            status,
            note,
        }: Chrome,
    ) -> Rect {
        let style = self.state.theme.style(border.unwrap_or(Role::Border));
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(style)
            .render(area, self.buffer);
        let padded = |row: Row| {
            if row.width() == 0 {
                row
            } else {
                Row::default().gap(1).join(row).gap(1)
            }
        };
        let edge = area.inner(Margin::new(1, 0));
        let width = usize::from(edge.width);
        // The title gives way to the status only down to half of the width.
        let status = Some(padded(status))
            .filter(|status| status.width() + (title.width() + 2).min(width / 2) <= width);
        let status = status.unwrap_or_default();
        let title = padded(title.clip(width.saturating_sub(status.width() + 2)));
        self.clear(Rect {
            width: columns(title.width()).min(edge.width),
            height: edge.height.min(1),
            ..edge
        });
        self.row(edge, title);
        self.row_at_right(edge, status);
        if area.height > 1 {
            self.row_at_right(
                Rect {
                    y: area.bottom() - 1,
                    height: 1,
                    ..edge
                },
                padded(note.clip(width.saturating_sub(2))),
            );
        }
        area.inner(Margin::new(2, 1))
    }

    /// Only the items in view are built. The selection's marker goes in the left margin.
    pub fn list(&mut self, area: Rect, list: &List<'_>, item: impl Fn(usize) -> Vec<Row>) {
        if area.is_empty() || list.length == 0 {
            return;
        }
        let (height, last) = (usize::from(area.height), list.length - 1);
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
                    .top
                    .get()
                    .min(first_for(last))
                    .clamp(ahead, selected)
            });
        let (mut rest, mut shown) = (area, 0);
        for index in (top..=last).take(height) {
            let rows = item(index);
            let place = cut_top(&mut rest, rows.len());
            shown += usize::from(usize::from(place.height) == rows.len());
            self.rows(place, rows);
            let (mut own, is_selected) = (place, list.selected == Some(index));
            cut_top(&mut own, (list.is_headed)(index).into());
            self.state.spots.add(
                own,
                Spot::Item {
                    index,
                    is_selected: is_selected && list.focused,
                },
            );
            if is_selected && (list.focused || !list.is_shared) && !own.is_empty() {
                self.select(own, list);
            }
            if rest.is_empty() {
                break;
            }
        }
        list.cursor.top.set(top);
        list.cursor.shown.set(shown);
        self.scrollbar(area, top, shown, list.length);
    }

    fn select(&mut self, place: Rect, list: &List<'_>) {
        let marker = Row::of(
            if list.focused {
                Role::Focus
            } else {
                Role::Muted
            },
            "▌",
        );
        self.rows(
            Rect {
                x: place.x.saturating_sub(1),
                width: 1,
                ..place
            },
            std::iter::repeat(marker),
        );
        if list.focused {
            let style = self
                .state
                .theme
                .style(Role::Text)
                .patch(self.state.theme.style(Role::Selection));
            for position in (Rect {
                width: place.width.min(list.reach),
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

    pub fn pager(&mut self, area: Rect, pager: &Pager) {
        self.pager_with(area, pager, "", None);
    }

    /// With the matches of `needle` marked, and a marker beside one row.
    pub fn pager_with(&mut self, area: Rect, pager: &Pager, needle: &str, pointed: Option<usize>) {
        if area.is_empty() {
            return;
        }
        let window = pager.window(area.width.into(), area.height.into());
        for (place, (index, line)) in area.rows().zip(&window.lines) {
            self.row(place, line.marking(needle));
            if Some(*index) == pointed {
                self.row(
                    Rect {
                        x: place.x.saturating_sub(1),
                        width: 1,
                        ..place
                    },
                    Row::of(Role::Focus, "▌"),
                );
            }
        }
        self.scrollbar(area, window.top, window.lines.len(), window.length);
    }

    /// On the border to the right of a pane's inside.
    pub fn scrollbar(&mut self, area: Rect, top: usize, shown: usize, length: usize) {
        let height = usize::from(area.height);
        if shown < length && height > 1 {
            let size = (height * shown / length).clamp(1, height - 1);
            let start = ((height - size) * top)
                .div_ceil(length - shown)
                .min(height - size);
            let thumb = Rect::new(area.right() + 1, area.y + columns(start), 1, columns(size));
            for position in thumb.intersection(self.buffer.area).positions() {
                self.buffer[position].set_symbol("┃");
            }
        }
    }

    /// The text that is being typed, with the terminal's cursor in it.
    pub fn field(&mut self, area: Rect, field: &Field) {
        let (text, column) = field.window(area.width.into());
        self.row(area, Row::of(Role::Strong, text));
        self.caret = (!area.is_empty())
            .then(|| Position::new(area.x + columns(column).min(area.width - 1), area.y));
    }
}
