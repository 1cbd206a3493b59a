//! Draws the box around a pane, and the labels that are written on its border.

use std::fmt::Display;

use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use super::DashboardCanvas;
use super::geometry::{bottom_row, saturating_u16, top_row};
use crate::tui::state::TextInputState;
use crate::tui::styling::{StyleRole, StyledLine};

/// The number of rows that a pane's top and bottom borders take together.
pub const PANE_FRAME_HEIGHT: usize = 2;
/// The number of columns that a pane's side borders and margins take together.
pub const PANE_FRAME_WIDTH: u16 = 4;

/// The number of columns that [`pad_label`] adds.
const LABEL_PADDING: usize = 2;

/// The style of a pane's border and the labels on it. An empty label is not drawn.
#[derive(Default)]
pub struct PaneBorder {
    /// The label at the top left.
    pub title: StyledLine,
    /// The style of the box itself. `None` means [`StyleRole::Border`].
    pub border_role: Option<StyleRole>,
    /// The label at the top right.
    pub status: StyledLine,
    /// The label at the bottom right.
    pub note: StyledLine,
}

impl PaneBorder {
    /// Returns a border that has only a title, and that is highlighted if the pane has the focus.
    pub fn new(title: impl Display, is_focused: bool) -> Self {
        if !is_focused {
            return Self {
                title: StyledLine::new(StyleRole::Strong, title),
                ..Self::default()
            };
        }

        // The arrow shows the focus on terminals that have no colour.
        Self {
            title: StyledLine::new(StyleRole::Focus, "› ").append(StyleRole::Focus, title),
            border_role: Some(StyleRole::Focus),
            ..Self::default()
        }
    }

    /// Appends `subtitle` to the title, unless it is empty.
    #[must_use]
    pub fn with_subtitle(mut self, subtitle: StyledLine) -> Self {
        if subtitle.width() > 0 {
            self.title = self.title.append_spaces(1).concat(subtitle);
        }
        self
    }

    /// Appends a slash and the text of the pane's filter to the title, unless the filter is empty.
    #[must_use]
    pub fn with_filter(self, filter: &TextInputState) -> Self {
        if filter.is_empty() {
            return self;
        }
        let label = format!("/{}", filter.text());
        self.with_subtitle(StyledLine::new(StyleRole::Accent, label))
    }

    /// Sets the label at the top right.
    #[must_use]
    pub fn with_status(self, status: StyledLine) -> Self {
        Self { status, ..self }
    }

    /// Sets the label at the bottom right.
    #[must_use]
    pub fn with_note(self, note: StyledLine) -> Self {
        Self { note, ..self }
    }
}

impl DashboardCanvas<'_> {
    /// Draws a labelled box around `area`. Returns the area for its content, which leaves a column
    /// of margin inside each side border.
    pub fn draw_pane(&mut self, area: Rect, border: PaneBorder) -> Rect {
        let border_role = border.border_role.unwrap_or(StyleRole::Border);
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.state.theme.style(border_role))
            .render(area, self.buffer);

        let between_corners = area.inner(Margin::new(1, 0));
        self.draw_top_labels(between_corners, border.title, border.status);
        if area.height > 1 {
            let note_row = Rect {
                x: between_corners.x,
                width: between_corners.width,
                ..bottom_row(area)
            };
            let note_width = usize::from(note_row.width).saturating_sub(LABEL_PADDING);
            let note = pad_label(border.note.clip_to_width(note_width));
            self.draw_row_right_aligned(note_row, note);
        }

        area.inner(Margin::new(2, 1))
    }

    /// Draws a pane's title and status on the first row of `area`. The title is clipped to make
    /// room for the status, but only down to half of the width. Beyond that the status is left out.
    fn draw_top_labels(&mut self, area: Rect, title: StyledLine, status: StyledLine) {
        let width = usize::from(area.width);
        let min_title_width = (title.width() + LABEL_PADDING).min(width / 2);
        let mut status = pad_label(status);
        if status.width() + min_title_width > width {
            status = StyledLine::default();
        }

        let max_title_width = width.saturating_sub(status.width() + LABEL_PADDING);
        let title = pad_label(title.clip_to_width(max_title_width));
        self.clear(Rect {
            width: saturating_u16(title.width()).min(area.width),
            ..top_row(area)
        });
        self.draw_row(area, title);
        self.draw_row_right_aligned(area, status);
    }
}

/// Puts a space on each side of a label, unless it is empty.
fn pad_label(label: StyledLine) -> StyledLine {
    if label.width() == 0 {
        return label;
    }
    StyledLine::default()
        .append_spaces(1)
        .concat(label)
        .append_spaces(1)
}
