//! Draws a dialog: a box in the middle of the screen that takes all keys until it is answered.

use ratatui::layout::{Constraint, Margin, Rect};

use super::canvas::{
    DashboardCanvas, ListWidget, PANE_FRAME_HEIGHT, PANE_FRAME_WIDTH, PaneBorder, saturating_u16,
    skip_columns, split_off_top, top_row,
};
use super::output_tail::output_tail_lines;
use super::settings_form;
use crate::tui::keys::{KeyBinding, KeyPress, KeyScope};
use crate::tui::state::{
    CommandPaletteState, DashboardState, DialogKind, DialogState, TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

const MAX_DIALOG_WIDTH: u16 = 84;
/// On a screen narrower than this, a dialog extends to both edges.
const MIN_WIDTH_FOR_SIDE_MARGINS: u16 = 60;
/// The number of columns that stay free on each side of a dialog on a wider screen.
const SIDE_MARGIN: u16 = 4;
/// A dialog has one blank row above its content and one below, if there is room. This is their sum.
const VERTICAL_PADDING: usize = 2;
/// The number of rows for the output of a running repair, which is an automatic fix from the Doctor
/// pane.
const REPAIR_OUTPUT_HEIGHT: usize = 12;
const PALETTE_HEIGHT: usize = 16;
const PALETTE_KEY_COLUMN_WIDTH: usize = 6;

/// Dims `screen_area` and draws `dialog` in its centre.
pub fn draw(canvas: &mut DashboardCanvas<'_>, screen_area: Rect, dialog: &DialogState) {
    canvas.dim_as_backdrop(screen_area);

    let width = dialog_width(screen_area.width);
    let text_width = width.saturating_sub(PANE_FRAME_WIDTH);
    let text_height = dialog.body.wrapped_height(text_width.into());
    let padded_height = content_height(&dialog.kind, text_height) + VERTICAL_PADDING;
    let area = screen_area.centered(
        Constraint::Length(width),
        Constraint::Length(saturating_u16(padded_height + PANE_FRAME_HEIGHT)),
    );

    canvas.clear(area);
    let border = dialog_border(canvas, dialog);
    let mut content_area = canvas.draw_pane(area, border);
    if usize::from(content_area.height) >= padded_height {
        content_area = content_area.inner(Margin::new(0, 1));
    }

    match &dialog.kind {
        DialogKind::Prompt(_, input) => {
            draw_input_line(canvas, &mut content_area, input);
            canvas.draw_wrapped(content_area, dialog.body.rows());
        }
        DialogKind::Palette(palette) => draw_palette(canvas, content_area, palette),
        DialogKind::Settings(form) => settings_form::draw(canvas, content_area, form),
        DialogKind::RepairProgress(output) => {
            // The extra row stays blank, between the text and the output.
            let text_area = split_off_top(&mut content_area, text_height + 1);
            canvas.draw_wrapped(text_area, dialog.body.rows());
            let output_lines = output_tail_lines(
                output,
                content_area.width.into(),
                content_area.height.into(),
            );
            canvas.draw_rows(content_area, output_lines);
        }
        DialogKind::Message(_) | DialogKind::Confirm(_) => {
            canvas.draw_pager(content_area, &dialog.body);
        }
    }
}

fn dialog_width(screen_width: u16) -> u16 {
    if screen_width < MIN_WIDTH_FOR_SIDE_MARGINS {
        return screen_width;
    }
    (screen_width - 2 * SIDE_MARGIN).min(MAX_DIALOG_WIDTH)
}

/// Returns the number of rows that a dialog's content needs, given that its wrapped body text
/// takes `text_height` rows.
fn content_height(kind: &DialogKind, text_height: usize) -> usize {
    match kind {
        DialogKind::Settings(_) => settings_form::FORM_HEIGHT,
        // A blank row separates the text from the repair's output.
        DialogKind::RepairProgress(_) => text_height + 1 + REPAIR_OUTPUT_HEIGHT,
        // The input line is followed by a blank row only if there is text under it.
        DialogKind::Prompt(..) if text_height == 0 => 1,
        DialogKind::Prompt(..) => 2 + text_height,
        DialogKind::Palette(_) => PALETTE_HEIGHT,
        DialogKind::Message(_) | DialogKind::Confirm(_) => text_height,
    }
}

/// Returns a border in the colour of the dialog's title, with a spinner while a repair runs.
fn dialog_border(canvas: &DashboardCanvas<'_>, dialog: &DialogState) -> PaneBorder {
    let status = match dialog.kind {
        DialogKind::RepairProgress(_) => StyledLine::new(StyleRole::Accent, canvas.spinner_glyph()),
        _ => StyledLine::default(),
    };
    PaneBorder {
        title: dialog.title.clone(),
        border_role: dialog.title.spans().next().map(|(role, _)| role),
        status,
        note: answer_key_hints(canvas.state),
    }
}

/// Returns the keys that answer the open dialog, such as `enter yes  esc no`.
fn answer_key_hints(state: &DashboardState) -> StyledLine {
    // The first scope is the innermost, which is the dialog's own.
    let dialog_scope = state.active_scopes()[0];

    let mut hints = StyledLine::default();
    for binding in state.keymap.bindings_in_scope(dialog_scope) {
        let Some(key) = binding.keys.first() else {
            continue;
        };
        if binding.footer_hint.is_empty() {
            continue;
        }
        if hints.width() > 0 {
            hints = hints.append_spaces(2);
        }
        hints = hints
            .append(StyleRole::Key, key)
            .append_spaces(1)
            .append(StyleRole::Text, binding.footer_hint);
    }
    hints
}

/// Draws a text field on the first row of `area`. Removes that row and a blank one from `area`.
fn draw_input_line(canvas: &mut DashboardCanvas<'_>, area: &mut Rect, input: &TextInputState) {
    let input_row = top_row(*area);
    canvas.draw_row(input_row, StyledLine::new(StyleRole::Focus, "›"));
    canvas.draw_text_field(skip_columns(input_row, 2), input);
    split_off_top(area, 2);
}

/// Draws the command palette: a search field, and the commands that match it.
fn draw_palette(canvas: &mut DashboardCanvas<'_>, mut area: Rect, palette: &CommandPaletteState) {
    draw_input_line(canvas, &mut area, &palette.input);
    if palette.visible_count() == 0 {
        canvas.draw_placeholder(area, "No command matches.");
        return;
    }

    let list = ListWidget::new(&palette.cursor, palette.visible_count(), true);
    canvas.draw_list(area, &list, |index| match palette.visible_command(index) {
        Some((binding, key)) => vec![palette_command_line(binding, *key, area.width.into())],
        None => Vec::new(),
    });
}

/// Returns a command's key if it has one, its description, and its scope unless it applies
/// everywhere.
fn palette_command_line(binding: &KeyBinding, key: Option<KeyPress>, width: usize) -> StyledLine {
    let key_label = match key {
        Some(key) => StyledLine::new(StyleRole::Key, key),
        None => StyledLine::default(),
    };
    // `Work` holds the commands for testing one's own change, which apply on every screen.
    let scope_label = match binding.scope {
        KeyScope::Work | KeyScope::Anywhere => StyledLine::default(),
        scope => StyledLine::new(StyleRole::Muted, scope),
    };
    key_label
        .fit_to_width(PALETTE_KEY_COLUMN_WIDTH)
        .append(StyleRole::Text, binding.help)
        .append_right_aligned(scope_label, width)
}
