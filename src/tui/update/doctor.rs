//! The doctor's pane: showing a fix, and running it.

use super::context::UpdateContext;
use super::dialog;
use crate::base::error::Result;
use crate::base::progress;
use crate::engine::doctor::{AutomaticRepair, DoctorCheckName, DoctorFix};
use crate::store::verdict::VerdictOutcome;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::message::{BackgroundWork, ExternalCommand};
use crate::tui::state::DashboardRunRequest;
use crate::tui::state::{ActionToConfirm, DialogKind, DialogState, OutputTailState, RunScreenPane};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

pub(super) fn on_action(update: &mut UpdateContext<'_>, action: KeyAction) {
    let doctor = &mut update.state.doctor;
    match action {
        KeyAction::Move(motion) => doctor.cursor.move_by(motion, doctor.checks.len()),
        KeyAction::Enter => offer_fix(update),
        KeyAction::Examine => update.start_work(BackgroundWork::RunDoctor),
        KeyAction::Copy => match doctor
            .selected()
            .and_then(|check| check.fix.as_ref())
            .map(DoctorFix::to_string)
        {
            Some(fix) => dialog::copy_and_show(update, fix),
            None => update.show_toast("This check needs no fix."),
        },
        _ => {}
    }
}

/// What stops a run or makes its verdict worthless comes first, then the news of the last batch, then warnings.
pub(super) fn fix_most_severe(update: &mut UpdateContext<'_>) {
    let state = &mut *update.state;
    let is_on_a_problem = state.focus == RunScreenPane::Doctor
        && state
            .doctor
            .selected()
            .is_some_and(|check| check.fix.is_some());
    let urgent = if is_on_a_problem {
        Some(state.doctor.cursor.index)
    } else {
        state.doctor.first_urgent_index()
    };
    if urgent.is_none() && state.has_gap_to_drop() {
        return update.start_work(BackgroundWork::FindFixedGaps);
    }
    if urgent.is_none()
        && state
            .shown_runs()
            .worst_outcome()
            .is_some_and(|worst| worst != VerdictOutcome::Pass)
    {
        state.focus = RunScreenPane::Verdict;
        state.shown_runs_mut().is_selection_pinned = false;
        return state.shown_runs_mut().select_most_severe();
    }
    match urgent.or(state.doctor.most_severe_index()) {
        Some(index) => {
            state.doctor.cursor.index = index;
            offer_fix(update);
        }
        None => update.show_toast("There is nothing to fix."),
    }
}

fn offer_fix(update: &mut UpdateContext<'_>) {
    let Some(check) = update.state.doctor.selected().cloned() else {
        return;
    };
    let is_collectors = matches!(
        check.name,
        DoctorCheckName::CollectorBinary | DoctorCheckName::CollectorFreshness
    );
    if is_collectors
        && matches!(check.fix, Some(DoctorFix::Advice(_)))
        && update.state.setup.collector_instructions.is_some()
    {
        return dialog::ask_for_collector_command(
            update,
            update
                .state
                .last_run_request
                .clone()
                .map(|last| DashboardRunRequest::BuildThenRun(last.into())),
        );
    }
    let mut body = StyledLine::labelled_lines(
        StyledLine::new(check.status, check.status).fit_to_width(6),
        StyleRole::Text,
        &replace_flags_with_settings(&check.detail),
    );
    let settings = update
        .state
        .keymap
        .key_name(KeyScope::Anywhere, KeyAction::Choose);
    let (question, purpose) = match (&check.fix, check.fix.as_ref().and_then(DoctorFix::command)) {
        (Some(DoctorFix::Automatic(repair)), _) => (
            "Do that now?".to_owned(),
            DialogKind::Confirm(ActionToConfirm::Repair(repair.clone())),
        ),
        (_, Some(command)) => (
            "Run that now? It gets the terminal until it ends.".to_owned(),
            DialogKind::Confirm(ActionToConfirm::RunShellCommand(command.to_owned())),
        ),
        (advice, None) => (
            format!("This one is yours to do. After this box, {settings} opens the settings."),
            DialogKind::Message(advice.as_ref().map(DoctorFix::to_string)),
        ),
    };
    if let Some(fix) = &check.fix {
        let words = if let DoctorFix::Advice(advice) = fix {
            replace_flags_with_settings(advice).into_owned()
        } else {
            fix.to_string()
        };
        body.push(StyledLine::default());
        body.extend(StyledLine::labelled_lines(
            StyledLine::new(StyleRole::Accent, "fix").fit_to_width(6),
            StyleRole::Strong,
            &words,
        ));
        body.extend([
            StyledLine::default(),
            StyledLine::new(StyleRole::Text, question),
        ]);
    }
    update.state.dialogs.push_back(DialogState::new(
        StyleRole::Focus,
        check.name,
        body,
        purpose,
    ));
}

pub(super) fn start_repair(update: &mut UpdateContext<'_>, repair: AutomaticRepair) {
    let body = StyledLine::from_multiline_text(StyleRole::Strong, &repair.to_string());
    update.state.dialogs.push_front(DialogState::new(
        StyleRole::Focus,
        "Fixing",
        body,
        DialogKind::RepairProgress(OutputTailState::default()),
    ));
    update.start_work(BackgroundWork::RunRepair(repair));
}

pub(super) fn on_repair_progress(update: &mut UpdateContext<'_>, news: progress::ProgressUpdate) {
    if let Some(DialogState {
        kind: DialogKind::RepairProgress(output),
        ..
    }) = update.state.dialogs.front_mut()
    {
        output.apply_progress(news);
    }
}

pub(super) fn on_repair_finished(update: &mut UpdateContext<'_>, result: Result<()>) {
    let dialog = update
        .state
        .dialogs
        .pop_front_if(|dialog| matches!(dialog.kind, DialogKind::RepairProgress(_)));
    let Some(DialogState {
        kind: DialogKind::RepairProgress(output),
        ..
    }) = dialog
    else {
        return;
    };
    match result {
        Ok(()) => update.state.toast = Some(StyledLine::new(StyleRole::Pass, "The fix is done.")),
        Err(problem) => {
            let mut body = StyledLine::from_error(&problem);
            body.extend(
                (!output.rows.is_empty())
                    .then(StyledLine::default)
                    .into_iter()
                    .chain(output.all_rows()),
            );
            update.state.dialogs.push_front(DialogState::new(
                StyleRole::Fail,
                "The fix failed",
                body,
                DialogKind::Message(None),
            ));
        }
    }
    update.start_work(BackgroundWork::RunDoctor);
}

pub(super) fn on_external_command_ended(
    update: &mut UpdateContext<'_>,
    external: &ExternalCommand,
    result: Result<()>,
) {
    let (title, next) = match external {
        ExternalCommand::Edit(_) => ("The editor failed", BackgroundWork::LoadSuite),
        ExternalCommand::Shell(_) => ("The fix failed", BackgroundWork::RunDoctor),
    };
    result
        .err()
        .iter()
        .for_each(|problem| update.show_error(title, problem));
    update.start_work(next);
}
