//! The Gaps screen, and dropping the gaps that are fixed.

use super::context::UpdateContext;
use super::{batch, dialog};
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, DashboardScreen};
use crate::tui::styling::{StyleRole, StyledLine};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let gaps = &mut update.state.gaps;
    match (action, gaps.selected().cloned()) {
        (KeyAction::Back, _) => update.show_screen(DashboardScreen::Run),
        (KeyAction::Move(motion), _) => gaps.cursor.move_by(motion, gaps.all().len()),
        (_, Some(gap)) if gap.state == GapStatus::Dropped => {
            update.show_toast("This gap is dropped already.")
        }
        (KeyAction::Enter, Some(gap)) => batch::run_scenarios(update, Vec::from_iter(gap.scenario)),
        (KeyAction::Delete, Some(gap)) => offer_to_drop(update, Ok(vec![gap.id])),
        _ => {}
    }
}

/// Lists them again, if they are on the screen.
pub(super) fn refresh(update: &mut UpdateContext<'_>) {
    if update.state.screen == DashboardScreen::Gaps {
        update.start_work(BackgroundWork::LoadGaps);
    }
}

/// The fixed ones come first, and then those that occurred.
pub(super) fn on_gaps_loaded(
    update: &mut UpdateContext<'_>,
    mut listings: Result<Vec<GapListEntry>>,
) {
    let rank = |gap: &GapListEntry| {
        [
            GapStatus::Fixed,
            GapStatus::Occurred,
            GapStatus::NotSeen,
            GapStatus::Dropped,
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
    gaps.cursor.restore_selection(
        gaps.all()
            .iter()
            .position(|gap| Some(&gap.id) == selected.as_ref()),
        gaps.all().len(),
    );
}

pub(super) fn offer_to_drop(update: &mut UpdateContext<'_>, ids: Result<Vec<String>>) {
    match ids {
        Err(problem) => update.show_error("The gaps cannot be read", &problem),
        Ok(ids) if ids.is_empty() => {
            update.show_toast("No run of your last, fresh build shows a fixed gap.")
        }
        Ok(ids) => {
            let mut body: Vec<StyledLine> = ids
                .iter()
                .map(|id| StyledLine::new(StyleRole::Strong, id))
                .collect();
            let effect = format!(
                "A dropped gap is listed in gaps/{FIXED_GAPS_FILE}, and fails if it comes back."
            );
            body.extend([
                StyledLine::default(),
                StyledLine::new(StyleRole::Muted, effect),
            ]);
            dialog::open_confirmation(
                update,
                format!("Drop {}?", pluralize(ids.len(), "known gap")),
                body,
                ActionToConfirm::DropGaps(ids),
            );
        }
    }
}
