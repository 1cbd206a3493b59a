//! The known gaps, and how each last fared.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::base::text::{one_line, pluralize};
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::tui::styling::{StyleRole, StyledLine};

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (state, gaps) = (canvas.state, &canvas.state.gaps);
    let fixed = gaps
        .all()
        .iter()
        .filter(|gap| gap.state == GapStatus::Fixed)
        .count();
    let fixed = StyledLine::new(
        StyleRole::Pass,
        if fixed > 0 {
            format!("{fixed} fixed · ")
        } else {
            String::new()
        },
    );
    let inside = canvas.draw_pane(
        area,
        PaneBorder::new("Known gaps", true)
            .with_status(fixed.append(StyleRole::Muted, pluralize(gaps.all().len(), "gap"))),
    );
    let Some(listings) =
        canvas.loaded_or_draw_placeholder(inside, &gaps.listings, "Reading the recent runs…")
    else {
        return;
    };
    if listings.is_empty() {
        return canvas.draw_placeholder(inside, "No gap is known, so nothing is excused.");
    }
    let id_width = listings
        .iter()
        .map(|gap| gap.id.len() + 2)
        .max()
        .unwrap_or(0);
    let details = |gap: &GapListEntry| {
        let file = gap.file.as_ref().map_or("shipped".to_owned(), |file| {
            state.environment.directories.abbreviate_path(file)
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
        let texts = [
            (StyleRole::Text, gap.reason.clone()),
            (StyleRole::Muted, about),
        ]
        .into_iter()
        .filter_map(|(role, text)| Some((role, text?)));
        texts
            .flat_map(|(role, text)| {
                StyledLine::default()
                    .append_spaces(10)
                    .indent_wrapped_here()
                    .append(role, one_line(&text))
                    .wrap(inside.width.into())
            })
            .collect::<Vec<_>>()
    };
    canvas.draw_list(
        inside,
        &ListWidget::new(&gaps.cursor, listings.len(), true),
        |index| {
            let gap = &listings[index];
            let role = match gap.state {
                GapStatus::Fixed => StyleRole::Pass,
                GapStatus::Occurred => StyleRole::Gap,
                GapStatus::NotSeen | GapStatus::Dropped => StyleRole::Muted,
            };
            let head = StyledLine::new(role, gap.state)
                .fit_to_width(10)
                .concat(StyledLine::new(StyleRole::Text, &gap.id).fit_to_width(id_width));
            match index == gaps.cursor.index {
                true => [head].into_iter().chain(details(gap)).collect(),
                false => vec![head.append(
                    StyleRole::Muted,
                    one_line(gap.reason.as_deref().unwrap_or_default()),
                )],
            }
        },
    );
}
