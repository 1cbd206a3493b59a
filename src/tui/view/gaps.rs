//! The known gaps, and how each last fared.

use ratatui::layout::Rect;

use super::canvas::{Canvas, Chrome, List};
use crate::base::text::{count, one_line};
use crate::engine::jobs::gaps::{Listing, State};
use crate::tui::look::{Role, Row};

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (state, gaps) = (canvas.state, &canvas.state.gaps);
    let fixed = gaps
        .all()
        .iter()
        .filter(|gap| gap.state == State::Fixed)
        .count();
    let fixed = Row::of(
        Role::Pass,
        if fixed > 0 {
            format!("{fixed} fixed · ")
        } else {
            String::new()
        },
    );
    let inside = canvas.pane(
        area,
        Chrome::new("Known gaps", true)
            .status(fixed.and(Role::Muted, count(gaps.all().len(), "gap"))),
    );
    let Some(listings) = canvas.awaited(inside, &gaps.listings, "Reading the recent runs…")
    else {
        return;
    };
    if listings.is_empty() {
        return canvas.empty(inside, "No gap is known, so nothing is excused.");
    }
    let id_width = listings
        .iter()
        .map(|gap| gap.id.len() + 2)
        .max()
        .unwrap_or(0);
    let details = |gap: &Listing| {
        let file = gap.file.as_ref().map_or("shipped".to_owned(), |file| {
            state.environment.places.short(file)
        });
        let seen = gap
            .beacon
            .as_ref()
            .map(|build| format!(" · last seen with {build}"))
            .unwrap_or_default();
        let about = gap
            .scenario
            .as_ref()
            .map(|scenario| format!("{file} · shown by {scenario}{seen}"));
        let texts = [(Role::Text, gap.reason.clone()), (Role::Muted, about)]
            .into_iter()
            .filter_map(|(role, text)| Some((role, text?)));
        texts
            .flat_map(|(role, text)| {
                Row::default()
                    .gap(10)
                    .hang()
                    .and(role, one_line(&text))
                    .wrap(inside.width.into())
            })
            .collect::<Vec<_>>()
    };
    canvas.list(
        inside,
        &List::new(&gaps.cursor, listings.len(), true),
        |index| {
            let gap = &listings[index];
            let role = match gap.state {
                State::Fixed => Role::Pass,
                State::Occurred => Role::Gap,
                State::NotSeen | State::Dropped => Role::Muted,
            };
            let head = Row::of(role, gap.state)
                .fit(10)
                .join(Row::of(Role::Text, &gap.id).fit(id_width));
            match index == gaps.cursor.index {
                true => [head].into_iter().chain(details(gap)).collect(),
                false => vec![head.and(
                    Role::Muted,
                    one_line(gap.reason.as_deref().unwrap_or_default()),
                )],
            }
        },
    );
}
