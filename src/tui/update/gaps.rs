//! Handles the keys of the Gaps screen. A gap is a known fault of Beacon or of an agent, which does
//! not make a run fail. Once it is fixed, the user *drops* it, so that it fails if it comes back.

use super::context::UpdateContext;
use super::{batch, dialog};
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::jobs::gaps::{GapListEntry, GapStatus};
use crate::engine::settings::choices::RunChoices;
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::message::BackgroundWork;
use crate::tui::state::{ActionToConfirm, DashboardScreen};
use crate::tui::styling::{StyleRole, StyledLine};

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let gaps = &mut context.state.gaps;
    let choices = &context.state.environment.choices;
    match (action, gaps.selected().cloned()) {
        (KeyAction::Back, _) => context.show_screen(DashboardScreen::Run),
        (KeyAction::Move(motion), _) => gaps.move_by(motion),
        (KeyAction::Left, _) => gaps.index_in_row = gaps.index_in_row.saturating_sub(1),
        (KeyAction::Right, Some(_)) => {
            gaps.index_in_row = (gaps.index_in_row + 1) % gaps.selected_row().len();
        }
        (_, Some(gap)) if gap.state == GapStatus::Dropped => {
            context.show_toast("This gap has already been dropped.");
        }
        (KeyAction::Enter, Some(gap)) if !is_for_a_chosen_agent(&gap, choices) => {
            let agents: Vec<&str> = gap.agents.iter().map(|agent| agent.as_str()).collect();
            let key = context
                .state
                .keymap
                .key_name(KeyScope::Anywhere, KeyAction::Choose);
            let agents = agents.join(" or ");
            context.show_toast(format!(
                "This gap needs {agents}. Press {key} to choose the agent."
            ));
        }
        // This runs the scenario that shows the gap, if there is one.
        (KeyAction::Enter, Some(gap)) => {
            let picker = &context.state.picker;
            let ids = picker.with_shipped_counterparts(Vec::from_iter(gap.scenario));
            batch::run_scenarios(context, ids);
        }
        (KeyAction::Copy, Some(gap)) => context.start_work(BackgroundWork::BuildBugReport(gap.id)),
        (KeyAction::Delete, Some(gap)) => confirm_dropping(context, vec![gap.id]),
        _ => {}
    }
}

/// Whether a run with these choices can show the gap. With another agent it would only pass.
fn is_for_a_chosen_agent(gap: &GapListEntry, choices: &RunChoices) -> bool {
    let releases = choices.agent_releases();
    gap.agents.is_empty() || releases.iter().any(|(agent, _)| gap.agents.contains(agent))
}

pub(super) fn on_bug_report_built(context: &mut UpdateContext<'_>, markdown: Result<String>) {
    match markdown {
        Ok(markdown) => dialog::copy_and_show(context, markdown),
        Err(error) => context.show_error("Cannot write the bug report", &error),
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
            context.show_toast("No run of your current build shows a fixed gap.");
        }
        Ok(ids) => confirm_dropping(context, ids),
        Err(error) => context.show_error("The gaps cannot be read", &error),
    }
}

pub(super) fn confirm_dropping(context: &mut UpdateContext<'_>, ids: Vec<String>) {
    let undo_key = context
        .state
        .keymap
        .key_name(KeyScope::Work, KeyAction::Undo);
    let mut body: Vec<StyledLine> = ids
        .iter()
        .map(|id| StyledLine::new(StyleRole::Strong, id))
        .collect();
    body.push(StyledLine::default());
    body.push(StyledLine::new(
        StyleRole::Muted,
        format!(
            "Dropping a gap lists it in gaps/{FIXED_GAPS_FILE}. From then on, a run fails if the \
             fault comes back. Press {undo_key} later to undo this."
        ),
    ));

    let title = format!("Drop {}?", pluralize(ids.len(), "known gap"));
    dialog::open_confirmation(context, title, body, ActionToConfirm::DropGaps(ids));
}
