//! Handles the keys of the Doctor pane, which checks that everything a run needs is in place. It
//! shows the fix for a check, and runs that fix if the user agrees.

use super::context::UpdateContext;
use super::dialog;
use crate::base::error::Result;
use crate::base::progress::ProgressUpdate;
use crate::engine::doctor::{AutomaticRepair, DoctorCheck, DoctorFix};
use crate::store::verdict::VerdictOutcome;
use crate::tui::keys::{KeyAction, KeyScope, Keymap};
use crate::tui::message::BackgroundWork;
use crate::tui::state::{
    ActionToConfirm, DashboardRunRequest, DialogKind, DialogState, OutputTailState, RunScreenPane,
    is_collector_check,
};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

/// The width of the labels, such as `WARN` and `fix`, in the dialog for a check.
const LABEL_WIDTH: usize = 6;

pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let doctor = &mut context.state.doctor;
    match action {
        KeyAction::Move(motion) => doctor.cursor.move_by(motion, doctor.checks.len()),
        KeyAction::Enter => offer_fix(context),
        KeyAction::Examine => context.start_work(BackgroundWork::RunDoctor),
        KeyAction::Copy => match doctor.selected().and_then(|check| check.fix.as_ref()) {
            Some(fix) => {
                let text = fix.to_string();
                dialog::copy_and_show(context, text);
            }
            None => context.show_toast("This check needs no fix."),
        },
        _ => {}
    }
}

/// Handles the Fix key, which goes to the first of these that exists:
///
/// 1. The selected check, if the Doctor pane has the focus and the check has a fix.
/// 2. A check that stops a run or makes its verdict worthless.
/// 3. A known gap (an excused fault) that the shown runs prove to be fixed.
/// 4. The worst of the shown runs, unless they all passed.
/// 5. A check that only warns.
pub(super) fn fix_most_severe(context: &mut UpdateContext<'_>) {
    let state = &mut *context.state;
    let is_fixable_check_selected = state.focus == RunScreenPane::Doctor
        && state
            .doctor
            .selected()
            .is_some_and(|check| check.fix.is_some());
    let worst_outcome = state.shown_runs().worst_outcome();

    if is_fixable_check_selected {
        offer_fix(context);
    } else if let Some(index) = state.doctor.first_urgent_index() {
        state.doctor.cursor.index = index;
        offer_fix(context);
    } else if state.has_gap_to_drop() {
        context.start_work(BackgroundWork::FindFixedGaps);
    } else if worst_outcome.is_some_and(|outcome| outcome != VerdictOutcome::Pass) {
        state.focus = RunScreenPane::Verdict;
        let run_list = state.shown_runs_mut();
        run_list.is_selection_pinned = false;
        run_list.select_most_severe();
    } else if let Some(index) = state.doctor.most_severe_index() {
        state.doctor.cursor.index = index;
        offer_fix(context);
    } else {
        context.show_toast("There is nothing to fix.");
    }
}

/// Opens a dialog that shows the selected check and its fix, and offers to run the fix if the
/// dashboard can.
fn offer_fix(context: &mut UpdateContext<'_>) {
    let state = &*context.state;
    let Some(check) = state.doctor.selected() else {
        return;
    };

    // The dashboard could build Beacon's collector (its telemetry server) if it knew the command,
    // so it asks for that instead. Afterwards it builds and reruns the last scenarios, if any ran.
    let lacks_collector_command = is_collector_check(check.name)
        && matches!(check.fix, Some(DoctorFix::Advice(_)))
        && state.setup.collector_instructions.is_some();
    if lacks_collector_command {
        let last_request = state.last_run_request.clone();
        let rerun =
            last_request.map(|request| DashboardRunRequest::BuildThenRun(Box::new(request)));
        dialog::ask_for_collector_command(context, rerun);
        return;
    }

    let check_dialog = build_check_dialog(check, &state.keymap);
    context.queue_dialog(check_dialog);
}

fn build_check_dialog(check: &DoctorCheck, keymap: &Keymap) -> DialogState {
    let status_label = StyledLine::new(check.status, check.status).fit_to_width(LABEL_WIDTH);
    let detail = replace_flags_with_settings(&check.detail);
    let mut body = StyledLine::labelled_lines(status_label, StyleRole::Text, &detail);
    let Some(fix) = &check.fix else {
        return DialogState::new(
            StyleRole::Focus,
            check.name,
            body,
            DialogKind::Message(None),
        );
    };

    let fix_label = StyledLine::new(StyleRole::Accent, "fix").fit_to_width(LABEL_WIDTH);
    let fix_text = match fix {
        DoctorFix::Advice(advice) => replace_flags_with_settings(advice).into_owned(),
        _ => fix.to_string(),
    };
    body.push(StyledLine::default());
    body.extend(StyledLine::labelled_lines(
        fix_label,
        StyleRole::Strong,
        &fix_text,
    ));
    body.push(StyledLine::default());

    let kind = if let DoctorFix::Automatic(repair) = fix {
        body.push(StyledLine::new(StyleRole::Text, "Apply this fix now?"));
        DialogKind::Confirm(ActionToConfirm::Repair(repair.clone()))
    } else if let Some(command) = fix.command() {
        let question = "Run this command now? It takes over the terminal until it ends.";
        body.push(StyledLine::new(StyleRole::Text, question));
        DialogKind::Confirm(ActionToConfirm::RunShellCommand(command.to_owned()))
    } else {
        let settings_key = keymap.key_name(KeyScope::Anywhere, KeyAction::Choose);
        let hint = format!(
            "You have to fix this yourself. Close this message, and {settings_key} opens the settings."
        );
        body.push(StyledLine::new(StyleRole::Text, hint));
        DialogKind::Message(Some(fix.to_string()))
    };
    DialogState::new(StyleRole::Focus, check.name, body, kind)
}

/// Starts an automatic fix, and shows its output in a dialog in front of any that are waiting.
pub(super) fn start_repair(context: &mut UpdateContext<'_>, repair: AutomaticRepair) {
    let body = StyledLine::from_multiline_text(StyleRole::Strong, &repair.to_string());
    let kind = DialogKind::RepairProgress(OutputTailState::default());
    context
        .state
        .dialogs
        .push_front(DialogState::new(StyleRole::Focus, "Fixing", body, kind));
    context.start_work(BackgroundWork::RunRepair(repair));
}

pub(super) fn on_repair_progress(context: &mut UpdateContext<'_>, progress: ProgressUpdate) {
    if let Some(dialog) = context.state.dialogs.front_mut()
        && let DialogKind::RepairProgress(output) = &mut dialog.kind
    {
        output.apply_progress(progress);
    }
}

/// Replaces the fix's dialog with its result, and runs the checks again. Does nothing if the user
/// has already closed that dialog.
pub(super) fn on_repair_finished(context: &mut UpdateContext<'_>, result: Result<()>) {
    let dialogs = &mut context.state.dialogs;
    let Some(DialogKind::RepairProgress(output)) = dialogs.front().map(|dialog| &dialog.kind)
    else {
        return;
    };

    match result {
        Ok(()) => {
            dialogs.pop_front();
            context.state.toast = Some(StyledLine::new(StyleRole::Pass, "The fix is done."));
        }
        Err(error) => {
            let mut body = StyledLine::from_error(&error);
            if !output.rows.is_empty() {
                body.push(StyledLine::default());
            }
            body.extend(output.all_rows());
            let kind = DialogKind::Message(None);
            dialogs.pop_front();
            dialogs.push_front(DialogState::new(
                StyleRole::Fail,
                "The fix failed",
                body,
                kind,
            ));
        }
    }
    context.start_work(BackgroundWork::RunDoctor);
}
