//! The box of a dialog, and the settings' form.

use clap::ValueEnum;
use ratatui::layout::{Constraint, Margin, Rect};

use super::bars::tail;
use super::canvas::{Canvas, Chrome, List, columns, cut_top};
use crate::format::record::Via;
use crate::guest::provider::ProviderKind;
use crate::store::meta::ModelKind;
use crate::tui::keys::{Binding, Key, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Choice, Dialog, Field, Form, Palette, Purpose};

const WIDEST: u16 = 84;
const LABEL: u16 = 11;

pub fn draw(canvas: &mut Canvas<'_>, body: Rect, dialog: &Dialog) {
    canvas.fade(body);
    let width = body
        .width
        .saturating_sub(if body.width >= 60 { 8 } else { 0 })
        .min(WIDEST);
    let text_height = dialog.body.height_at(width.saturating_sub(4).into());
    let height = match dialog.purpose {
        Purpose::Choose(_) => Choice::ALL.len() + 3,
        Purpose::Repairing(_) => text_height + 13,
        Purpose::Prompt(..) => text_height + 1 + usize::from(text_height > 0),
        Purpose::Palette(_) => 16,
        Purpose::Tell(_) | Purpose::Ask(_) => text_height,
    };
    let area = body.centered(
        Constraint::Length(width),
        Constraint::Length(columns(height + 4)),
    );
    canvas.clear(area);
    let answers = canvas
        .state
        .keys
        .of_scope(canvas.state.scopes()[0])
        .filter(|binding| !binding.hint.is_empty() && !binding.keys.is_empty());
    let answers = answers.map(|binding| {
        Row::of(Role::Key, binding.keys[0])
            .gap(1)
            .and(Role::Text, binding.hint)
    });
    let note = answers
        .reduce(|row, answer| row.gap(2).join(answer))
        .unwrap_or_default();
    let border = dialog.title.spans().next().map(|(role, _)| role);
    let busy = matches!(dialog.purpose, Purpose::Repairing(_));
    let status = Row::of(Role::Accent, if busy { canvas.spinner() } else { "" });
    let inside = canvas.pane(
        area,
        Chrome {
            title: dialog.title.clone(),
            border,
            status,
            note,
        },
    );
    let mut inside = inside.inner(Margin::new(
        0,
        u16::from(usize::from(inside.height) >= height + 2),
    ));
    match &dialog.purpose {
        Purpose::Prompt(_, field) => {
            draw_field(canvas, &mut inside, field);
            canvas.wrapped(inside, dialog.body.rows());
        }
        Purpose::Palette(palette) => draw_palette(canvas, inside, palette),
        Purpose::Choose(form) => draw_form(canvas, inside, form),
        Purpose::Repairing(output) => {
            canvas.wrapped(cut_top(&mut inside, text_height + 1), dialog.body.rows());
            canvas.rows(
                inside,
                tail(output, inside.width.into(), inside.height.into()),
            );
        }
        Purpose::Tell(_) | Purpose::Ask(_) => canvas.pager(inside, &dialog.body),
    }
}

/// On the first line of the area, with a blank one under it.
fn draw_field(canvas: &mut Canvas<'_>, area: &mut Rect, field: &Field) {
    let line = Rect {
        height: area.height.min(1),
        ..*area
    };
    canvas.row(line, Row::of(Role::Focus, "›"));
    canvas.field(
        Rect {
            x: line.x + 2,
            width: line.width.saturating_sub(2),
            ..line
        },
        field,
    );
    cut_top(area, 2);
}

fn draw_palette(canvas: &mut Canvas<'_>, mut area: Rect, palette: &Palette) {
    draw_field(canvas, &mut area, &palette.field);
    if palette.count() == 0 {
        return canvas.empty(area, "No command matches.");
    }
    canvas.list(
        area,
        &List::new(&palette.cursor, palette.count(), true),
        |index| {
            let row = |(binding, key): &(Binding, Option<Key>)| {
                let key = Row::of(
                    Role::Key,
                    key.map(|key| key.to_string()).unwrap_or_default(),
                )
                .fit(6);
                let is_general = matches!(binding.scope, Scope::Work | Scope::Anywhere);
                let place = Row::of(
                    Role::Muted,
                    if is_general {
                        String::new()
                    } else {
                        binding.scope.to_string()
                    },
                );
                key.and(Role::Text, binding.help)
                    .spread(place, area.width.into())
            };
            palette.get(index).map(row).into_iter().collect()
        },
    );
}

fn draw_form(canvas: &mut Canvas<'_>, mut area: Rect, form: &Form) {
    for choice in Choice::ALL {
        let (line, here) = (cut_top(&mut area, 1), choice == form.at);
        canvas.row(
            line,
            if here {
                Row::of(Role::Focus, format!("› {choice}"))
            } else {
                Row::of(Role::Muted, format!("  {choice}"))
            },
        );
        let value = Rect {
            x: line.x + LABEL,
            width: line.width.saturating_sub(LABEL),
            ..line
        };
        match form.field(choice) {
            Some(field) if here => canvas.field(value, field),
            Some(field) if field.is_empty() => canvas.row(value, Row::of(Role::Muted, "auto")),
            Some(field) => canvas.row(value, Row::of(Role::Text, field.text())),
            None if choice == Choice::Model => {
                let models = ModelKind::value_variants()
                    .iter()
                    .map(|model| (model.to_string(), *model == form.model));
                canvas.row(value, options(models));
            }
            None if choice == Choice::Via => {
                // Several, from the command line, are each marked.
                let is_chosen = |paths: &[Via]| {
                    *paths == form.via
                        || (form.via.len() == 2 && matches!(paths, [one] if form.via.contains(one)))
                };
                canvas.row(
                    value,
                    options(
                        Form::PATHS
                            .into_iter()
                            .map(|paths| (Via::name_of(paths), is_chosen(paths))),
                    ),
                );
            }
            None => {
                let name = |kind: Option<ProviderKind>| {
                    kind.map_or("auto".to_owned(), |kind| kind.to_string())
                };
                canvas.row(
                    value,
                    options(
                        Form::providers()
                            .into_iter()
                            .map(|kind| (name(kind), kind == form.provider)),
                    ),
                );
            }
        }
    }
    cut_top(&mut area, 1);
    let help = form.complaint.as_ref().map_or_else(
        || Row::of(Role::Muted, help(form)),
        |text| Row::of(Role::Fail, text),
    );
    canvas.wrapped(area, &[help]);
}

fn options(values: impl Iterator<Item = (String, bool)>) -> Row {
    values.fold(Row::default(), |row, (name, chosen)| {
        if chosen {
            row.and(Role::Strong, format!("● {name}  "))
        } else {
            row.and(Role::Muted, format!("○ {name}  "))
        }
    })
}

fn help(form: &Form) -> String {
    fn of(value: &impl ValueEnum) -> String {
        value
            .to_possible_value()
            .and_then(|value| value.get_help().map(ToString::to_string))
            .unwrap_or_default()
    }
    match form.at {
        Choice::Provider => form
            .provider
            .as_ref()
            .map_or("Native where it works, else Docker".to_owned(), of),
        Choice::Model => of(&form.model),
        Choice::Beacon => {
            "A checkout, a folder of binaries, a release such as v1.2.2, latest or reference. \
                           Empty means the checkout that you are in."
                .to_owned()
        }
        Choice::Agent => {
            "One version of the agent, or several to run each scenario with each".to_owned()
        }
        Choice::Via => {
            "How Beacon collects: each scenario's own way, `ci exec`, an install for one user, \
                        or one for the system, which adds hooks"
                .to_owned()
        }
        Choice::Repeat => "How many times each scenario runs".to_owned(),
    }
}
