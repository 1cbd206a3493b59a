//! The box of a dialog, and the settings' form.

use clap::ValueEnum;
use ratatui::layout::{Constraint, Margin, Rect};

use super::bars::output_tail_rows;
use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use crate::format::record::CollectionMode;
use crate::format::record::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::{KeyBinding, KeyPress, KeyScope};
use crate::tui::state::{
    CommandPaletteState, DialogKind, DialogState, SettingsFormField, SettingsFormState,
    TextInputState,
};
use crate::tui::styling::{StyleRole, StyledLine};

const WIDEST: u16 = 84;
const LABEL: u16 = 11;

pub fn draw(canvas: &mut DashboardCanvas<'_>, body: Rect, dialog: &DialogState) {
    canvas.dim_as_backdrop(body);
    let width = body
        .width
        .saturating_sub(if body.width >= 60 { 8 } else { 0 })
        .min(WIDEST);
    let text_height = dialog.body.wrapped_height(width.saturating_sub(4).into());
    let height = match dialog.kind {
        DialogKind::Settings(_) => SettingsFormField::ALL.len() + 3,
        DialogKind::RepairProgress(_) => text_height + 13,
        DialogKind::Prompt(..) => text_height + 1 + usize::from(text_height > 0),
        DialogKind::Palette(_) => 16,
        DialogKind::Message(_) | DialogKind::Confirm(_) => text_height,
    };
    let area = body.centered(
        Constraint::Length(width),
        Constraint::Length(saturating_u16(height + 4)),
    );
    canvas.clear(area);
    let answers = canvas
        .state
        .keymap
        .bindings_in_scope(canvas.state.active_scopes()[0])
        .filter(|binding| !binding.footer_hint.is_empty() && !binding.keys.is_empty());
    let answers = answers.map(|binding| {
        StyledLine::new(StyleRole::Key, binding.keys[0])
            .append_spaces(1)
            .append(StyleRole::Text, binding.footer_hint)
    });
    let note = answers
        .reduce(|row, answer| row.append_spaces(2).concat(answer))
        .unwrap_or_default();
    let border = dialog.title.spans().next().map(|(role, _)| role);
    let busy = matches!(dialog.kind, DialogKind::RepairProgress(_));
    let status = StyledLine::new(
        StyleRole::Accent,
        if busy { canvas.spinner_glyph() } else { "" },
    );
    let inside = canvas.draw_pane(
        area,
        PaneBorder {
            title: dialog.title.clone(),
            border_role: border,
            status,
            note,
        },
    );
    let mut inside = inside.inner(Margin::new(
        0,
        u16::from(usize::from(inside.height) >= height + 2),
    ));
    match &dialog.kind {
        DialogKind::Prompt(_, field) => {
            draw_field(canvas, &mut inside, field);
            canvas.draw_wrapped(inside, dialog.body.rows());
        }
        DialogKind::Palette(palette) => draw_palette(canvas, inside, palette),
        DialogKind::Settings(form) => draw_form(canvas, inside, form),
        DialogKind::RepairProgress(output) => {
            canvas.draw_wrapped(
                split_off_top(&mut inside, text_height + 1),
                dialog.body.rows(),
            );
            canvas.draw_rows(
                inside,
                output_tail_rows(output, inside.width.into(), inside.height.into()),
            );
        }
        DialogKind::Message(_) | DialogKind::Confirm(_) => canvas.draw_pager(inside, &dialog.body),
    }
}

/// On the first line of the area, with a blank one under it.
fn draw_field(canvas: &mut DashboardCanvas<'_>, area: &mut Rect, field: &TextInputState) {
    let line = Rect {
        height: area.height.min(1),
        ..*area
    };
    canvas.draw_row(line, StyledLine::new(StyleRole::Focus, "›"));
    canvas.draw_text_field(
        Rect {
            x: line.x + 2,
            width: line.width.saturating_sub(2),
            ..line
        },
        field,
    );
    split_off_top(area, 2);
}

fn draw_palette(canvas: &mut DashboardCanvas<'_>, mut area: Rect, palette: &CommandPaletteState) {
    draw_field(canvas, &mut area, &palette.input);
    if palette.visible_count() == 0 {
        return canvas.draw_placeholder(area, "No command matches.");
    }
    canvas.draw_list(
        area,
        &ListWidget::new(&palette.cursor, palette.visible_count(), true),
        |index| {
            let row = |(binding, key): &(KeyBinding, Option<KeyPress>)| {
                let key = StyledLine::new(
                    StyleRole::Key,
                    key.map(|key| key.to_string()).unwrap_or_default(),
                )
                .fit_to_width(6);
                let is_general = matches!(binding.scope, KeyScope::Work | KeyScope::Anywhere);
                let place = StyledLine::new(
                    StyleRole::Muted,
                    if is_general {
                        String::new()
                    } else {
                        binding.scope.to_string()
                    },
                );
                key.append(StyleRole::Text, binding.help)
                    .append_right_aligned(place, area.width.into())
            };
            palette.get(index).map(row).into_iter().collect()
        },
    );
}

fn draw_form(canvas: &mut DashboardCanvas<'_>, mut area: Rect, form: &SettingsFormState) {
    for choice in SettingsFormField::ALL {
        let (line, here) = (split_off_top(&mut area, 1), choice == form.focused);
        canvas.draw_row(
            line,
            if here {
                StyledLine::new(StyleRole::Focus, format!("› {choice}"))
            } else {
                StyledLine::new(StyleRole::Muted, format!("  {choice}"))
            },
        );
        let value = Rect {
            x: line.x + LABEL,
            width: line.width.saturating_sub(LABEL),
            ..line
        };
        match form.text_input(choice) {
            Some(field) if here => canvas.draw_text_field(value, field),
            Some(field) if field.is_empty() => {
                canvas.draw_row(value, StyledLine::new(StyleRole::Muted, "auto"))
            }
            Some(field) => canvas.draw_row(value, StyledLine::new(StyleRole::Text, field.text())),
            None if choice == SettingsFormField::Model => {
                let models = ModelKind::value_variants()
                    .iter()
                    .map(|model| (model.to_string(), *model == form.model));
                canvas.draw_row(value, options(models));
            }
            None if choice == SettingsFormField::Via => {
                // Several, from the command line, are each marked.
                let is_chosen = |paths: &[CollectionMode]| {
                    *paths == form.modes
                        || (form.modes.len() == 2
                            && matches!(paths, [one] if form.modes.contains(one)))
                };
                canvas.draw_row(
                    value,
                    options(
                        SettingsFormState::MODE_OPTIONS
                            .into_iter()
                            .map(|paths| (CollectionMode::format_list(paths), is_chosen(paths))),
                    ),
                );
            }
            None => {
                let name = |kind: Option<ProviderKind>| {
                    kind.map_or("auto".to_owned(), |kind| kind.to_string())
                };
                canvas.draw_row(
                    value,
                    options(
                        SettingsFormState::provider_options()
                            .into_iter()
                            .map(|kind| (name(kind), kind == form.provider)),
                    ),
                );
            }
        }
    }
    split_off_top(&mut area, 1);
    let help = form.validation_error.as_ref().map_or_else(
        || StyledLine::new(StyleRole::Muted, help(form)),
        |text| StyledLine::new(StyleRole::Fail, text),
    );
    canvas.draw_wrapped(area, &[help]);
}

fn options(values: impl Iterator<Item = (String, bool)>) -> StyledLine {
    values.fold(StyledLine::default(), |row, (name, chosen)| {
        if chosen {
            row.append(StyleRole::Strong, format!("● {name}  "))
        } else {
            row.append(StyleRole::Muted, format!("○ {name}  "))
        }
    })
}

fn help(form: &SettingsFormState) -> String {
    fn of(value: &impl ValueEnum) -> String {
        value
            .to_possible_value()
            .and_then(|value| value.get_help().map(ToString::to_string))
            .unwrap_or_default()
    }
    match form.focused {
        SettingsFormField::Provider => form
            .provider
            .as_ref()
            .map_or("Native where it works, else Docker".to_owned(), of),
        SettingsFormField::Model => of(&form.model),
        SettingsFormField::Beacon => {
            "A checkout, a folder of binaries, a release such as v1.2.2, latest or reference. \
                           Empty means the checkout that you are in."
                .to_owned()
        }
        SettingsFormField::Agent => {
            "One version of the agent, or several to run each scenario with each".to_owned()
        }
        SettingsFormField::Via => {
            "How Beacon collects: each scenario's own way, `ci exec`, an install for one user, \
                        or one for the system, which adds hooks"
                .to_owned()
        }
        SettingsFormField::Repeat => "How many times each scenario runs".to_owned(),
    }
}
