//! Quitting the dashboard. If a batch is in progress, it is cancelled first, and the dashboard
//! stays open until its guests (the disposable machines of its runs) have been removed.

use super::context::UpdateContext;
use super::{batch, dialog};
use crate::base::text::pluralize;
use crate::tui::message::{DashboardEffect, DashboardExit};
use crate::tui::state::ActionToConfirm;
use crate::tui::styling::{StyleRole, StyledLine};

/// The exit code that a shell reports for Ctrl-C.
const SIGINT_EXIT_CODE: u8 = 130;

/// Handles the quit key, which asks first if quitting would cancel runs.
pub(super) fn request_quit(context: &mut UpdateContext<'_>) {
    if context.state.is_running_generated_sessions() {
        let warning = "The generated sessions will be cancelled and the guests removed.";
        confirm_quit(context, "Quit while sessions run?", warning);
    } else if context.state.is_batch_running() {
        let jobs = &context.state.live_runs.jobs;
        let unfinished = pluralize(jobs.iter().filter(|job| !job.has_ended()).count(), "run");
        let warning = format!(
            "{unfinished} will be cancelled and the guests removed. Finished runs are saved."
        );
        confirm_quit(context, "Quit during a batch?", &warning);
    } else {
        begin_exit(context, 0);
    }
}

fn confirm_quit(context: &mut UpdateContext<'_>, title: &str, warning: &str) {
    let body = vec![StyledLine::new(StyleRole::Text, warning)];
    dialog::open_confirmation(context, title, body, ActionToConfirm::Quit);
}

/// Handles Ctrl-C, which quits without asking. The exit code is 0 unless it interrupts a batch.
pub(super) fn interrupt(context: &mut UpdateContext<'_>) {
    let code = if context.state.is_busy() {
        SIGINT_EXIT_CODE
    } else {
        0
    };
    terminate(context, code);
}

/// Quits without asking. If the dashboard is already quitting, it exits at once, without waiting
/// for the guests to be removed.
pub(super) fn terminate(context: &mut UpdateContext<'_>, code: u8) {
    // A closed terminal may be noticed twice, by SIGHUP and by `spawn_hangup_watcher`. That must
    // not count as the user insisting.
    let is_insisting =
        context.state.pending_exit_code.is_some() && code != DashboardExit::SIGHUP_CODE;
    if is_insisting {
        context
            .effects
            .push(DashboardEffect::Exit(DashboardExit { code, forced: true }));
    } else {
        begin_exit(context, code);
    }
}

/// Exits with `code`, at once if the dashboard is idle, and otherwise when its batch has stopped.
pub(super) fn begin_exit(context: &mut UpdateContext<'_>, code: u8) {
    if context.state.is_busy() {
        context.state.dialogs.clear();
        context.state.is_typing = false;
        context.state.pending_exit_code = Some(code);
        batch::cancel_all(context);
    } else {
        context.effects.push(DashboardEffect::Exit(DashboardExit {
            code,
            forced: false,
        }));
    }
}
