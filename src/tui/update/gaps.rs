//! The Gaps screen, and dropping the gaps that are fixed.

use super::context::Update;
use super::{batch, dialog};
use crate::base::problem::Result;
use crate::base::text::count;
use crate::engine::jobs::gaps::{Listing, State};
use crate::format::scenario::gap_folder::FIXED_LIST;
use crate::tui::keys::Action;
use crate::tui::look::{Role, Row};
use crate::tui::message::Work;
use crate::tui::state::{Intent, Screen};

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    let gaps = &mut update.state.gaps;
    match (action, gaps.selected().cloned()) {
        (Action::Back, _) => update.show(Screen::Run),
        (Action::Move(motion), _) => gaps.cursor.step(motion, gaps.all().len()),
        (_, Some(gap)) if gap.state == State::Dropped => {
            update.tell("This gap is dropped already.")
        }
        (Action::Enter, Some(gap)) => batch::run(update, Vec::from_iter(gap.scenario)),
        (Action::Delete, Some(gap)) => offer_to_drop(update, Ok(vec![gap.id])),
        _ => {}
    }
}

/// Lists them again, if they are on the screen.
pub(super) fn refresh(update: &mut Update<'_>) {
    if update.state.screen == Screen::Gaps {
        update.ask_for(Work::Gaps);
    }
}

/// The fixed ones come first, and then those that occurred.
pub(super) fn listed(update: &mut Update<'_>, mut listings: Result<Vec<Listing>>) {
    let rank = |gap: &Listing| {
        [
            State::Fixed,
            State::Occurred,
            State::NotSeen,
            State::Dropped,
        ]
        .iter()
        .position(|state| *state == gap.state)
    };
    listings
        .iter_mut()
        .for_each(|listings| listings.sort_by_key(rank));
    let gaps = &mut update.state.gaps;
    let selected = gaps
        .selected()
        .map(|gap| gap.id.clone())
        .filter(|_| gaps.cursor.index > 0);
    gaps.listings = Some(listings);
    gaps.cursor.keep(
        gaps.all()
            .iter()
            .position(|gap| Some(&gap.id) == selected.as_ref()),
        gaps.all().len(),
    );
}

pub(super) fn offer_to_drop(update: &mut Update<'_>, ids: Result<Vec<String>>) {
    match ids {
        Err(problem) => update.complain("The gaps cannot be read", &problem),
        Ok(ids) if ids.is_empty() => {
            update.tell("No run of your last, fresh build shows a fixed gap.")
        }
        Ok(ids) => {
            let mut body: Vec<Row> = ids.iter().map(|id| Row::of(Role::Strong, id)).collect();
            let effect = format!(
                "A dropped gap is listed in gaps/{FIXED_LIST}, and fails if it comes back."
            );
            body.extend([Row::default(), Row::of(Role::Muted, effect)]);
            dialog::ask(
                update,
                format!("Drop {}?", count(ids.len(), "known gap")),
                body,
                Intent::DropGaps(ids),
            );
        }
    }
}
