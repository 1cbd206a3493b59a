//! Draws the form in the Settings dialog, where the user chooses what the next run will use.

use std::fmt::Display;

use clap::ValueEnum;
use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, skip_columns, split_off_top};
use crate::format::record::CollectionMode;
use crate::store::meta::ModelKind;
use crate::tui::state::{SettingsFormField, SettingsFormState};
use crate::tui::styling::{StyleRole, StyledLine};

/// The height of the form: a row for each field, a blank row, and two rows of help.
pub const FORM_HEIGHT: usize = SettingsFormField::ALL.len() + 3;

const LABEL_COLUMN_WIDTH: u16 = 11;

/// Draws every field, and under them the validation error or else help for the focused field.
pub fn draw(canvas: &mut DashboardCanvas<'_>, mut area: Rect, form: &SettingsFormState) {
    for field in SettingsFormField::ALL {
        let field_row = split_off_top(&mut area, 1);
        let label = if field == form.focused {
            StyledLine::new(StyleRole::Focus, format!("› {field}"))
        } else {
            StyledLine::new(StyleRole::Muted, format!("  {field}"))
        };
        canvas.draw_row(field_row, label);
        draw_field_value(
            canvas,
            skip_columns(field_row, LABEL_COLUMN_WIDTH),
            form,
            field,
        );
    }

    split_off_top(&mut area, 1);
    let message = match &form.validation_error {
        Some(error) => StyledLine::new(StyleRole::Fail, error),
        None => StyledLine::new(StyleRole::Muted, focused_field_help(form)),
    };
    canvas.draw_wrapped(area, &[message]);
}

/// Draws a field's text if it is typed in, and otherwise its row of radio buttons.
fn draw_field_value(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    form: &SettingsFormState,
    field: SettingsFormField,
) {
    let Some(input) = form.text_input(field) else {
        let buttons = match field {
            SettingsFormField::Model => model_buttons(form),
            SettingsFormField::Via => collection_mode_buttons(form),
            _ => provider_buttons(form),
        };
        canvas.draw_row(area, buttons);
        return;
    };

    if field == form.focused {
        canvas.draw_text_field(area, input);
    } else if input.is_empty() {
        canvas.draw_row(area, StyledLine::new(StyleRole::Muted, "auto"));
    } else {
        canvas.draw_row(area, StyledLine::new(StyleRole::Text, input.text()));
    }
}

fn provider_buttons(form: &SettingsFormState) -> StyledLine {
    let mut buttons = StyledLine::default();
    for option in SettingsFormState::provider_options() {
        let is_chosen = option == form.provider;
        buttons = match option {
            Some(provider) => append_radio_button(buttons, provider, is_chosen),
            None => append_radio_button(buttons, "auto", is_chosen),
        };
    }
    buttons
}

fn model_buttons(form: &SettingsFormState) -> StyledLine {
    let mut buttons = StyledLine::default();
    for model in ModelKind::value_variants() {
        buttons = append_radio_button(buttons, model, *model == form.model);
    }
    buttons
}

fn collection_mode_buttons(form: &SettingsFormState) -> StyledLine {
    let mut buttons = StyledLine::default();
    for option in SettingsFormState::MODE_OPTIONS {
        // A mode is how Beacon collects, and `--via` can choose two, as in `--via ci,user`. No
        // button stands for a pair, so the buttons of both modes are marked.
        let is_in_chosen_pair =
            form.modes.len() == 2 && matches!(option, [mode] if form.modes.contains(mode));
        let is_chosen = *option == form.modes || is_in_chosen_pair;
        buttons = append_radio_button(buttons, CollectionMode::format_list(option), is_chosen);
    }
    buttons
}

fn append_radio_button(line: StyledLine, label: impl Display, is_chosen: bool) -> StyledLine {
    if is_chosen {
        line.append(StyleRole::Strong, format!("● {label}  "))
    } else {
        line.append(StyleRole::Muted, format!("○ {label}  "))
    }
}

/// Returns the explanation of the focused field, or of its current value.
fn focused_field_help(form: &SettingsFormState) -> String {
    match form.focused {
        SettingsFormField::Provider => match &form.provider {
            Some(provider) => command_line_help(provider),
            None => "Native where it works, else Docker".to_owned(),
        },
        SettingsFormField::Model => command_line_help(&form.model),
        SettingsFormField::Beacon => {
            "A checkout, a folder of binaries, a release such as v1.2.2, latest or reference. \
             Empty means the checkout that you are in."
                .to_owned()
        }
        SettingsFormField::Agent => {
            "One version of the agent, or several to run each scenario with each".to_owned()
        }
        SettingsFormField::Via => {
            "The collection mode: each scenario's default, `beacon ci exec`, an install for one user, \
             or one for the system, which adds hooks"
                .to_owned()
        }
        SettingsFormField::Repeat => "How many times each scenario runs".to_owned(),
    }
}

/// Returns the description that `--help` shows for a flag's value, or an empty string if it has
/// none.
fn command_line_help(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .and_then(|value| value.get_help().map(ToString::to_string))
        .unwrap_or_default()
}
