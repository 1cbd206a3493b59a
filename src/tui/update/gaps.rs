//! Handles the keys of the Gaps screen. A gap is a known fault of Beacon or of an agent, which does
//! not make a run fail. Once it is fixed, the user *drops* it, so that it fails if it comes back.

use super::context::UpdateContext;
use super::{batch, dialog};
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::jobs::gaps::GapStatus;
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::tui::keys::KeyAction;
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, DashboardScreen};
use crate::tui::styling::{StyleRole, StyledLine};

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let gaps = &mut context.state.gaps;
    match (action, gaps.selected().cloned()) {
        (KeyAction::Back, _) => context.show_screen(DashboardScreen::Run),
        (KeyAction::Move(motion), _) => gaps.cursor.move_by(motion, gaps.loaded_entries().len()),
        (_, Some(gap)) if gap.state == GapStatus::Dropped => {
            context.show_toast("This gap is dropped already.");
        }
        // This runs the scenario that shows the gap, if there is one.
        (KeyAction::Enter, Some(gap)) => {
            batch::run_scenarios(context, Vec::from_iter(gap.scenario))
        }
        (KeyAction::Delete, Some(gap)) => confirm_dropping(context, vec![gap.id]),
        _ => {}
    }
}

/// Lists the gaps again, if their screen is shown.
pub(super) fn reload_if_shown(context: &mut UpdateContext<'_>) {
    if context.state.screen == DashboardScreen::Gaps {
        context.start_work(BackgroundWork::LoadGaps);
    }
}

/// Offers to drop the gaps that the user's build has fixed.
pub(super) fn on_fixed_gaps_found(context: &mut UpdateContext<'_>, ids: Result<Vec<String>>) {
    match ids {
        Ok(ids) if ids.is_empty() => {
            context.show_toast("No run of your last, fresh build shows a fixed gap.");
        }
        Ok(ids) => confirm_dropping(context, ids),
        Err(error) => context.show_error("The gaps cannot be read", &error),
    }
}

pub(super) fn confirm_dropping(context: &mut UpdateContext<'_>, ids: Vec<String>) {
    let mut body: Vec<StyledLine> = ids
        .iter()
        .map(|id| StyledLine::new(StyleRole::Strong, id))
        .collect();
    body.push(StyledLine::default());
    body.push(StyledLine::new(
        StyleRole::Muted,
        format!("A dropped gap is listed in gaps/{FIXED_GAPS_FILE}, and fails if it comes back."),
    ));

    let title = format!("Drop {}?", pluralize(ids.len(), "known gap"));
    dialog::open_confirmation(context, title, body, ActionToConfirm::DropGaps(ids));
}
