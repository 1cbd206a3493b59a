//! The life cycle of a request to run scenarios.
//!
//! The user submits a request, and the engine prepares a batch of runs in the background and
//! reports its plan. The dashboard starts the batch, after a confirmation if it costs money, and
//! follows its events until it ends.
//!
//! A request that does more than run one batch has a *task*, such as a comparison, or a round of
//! watch mode (which builds and runs after each save). It may go through several batches, and the
//! dashboard stays busy until the whole request has finished.

use super::context::UpdateContext;
use super::{dialog, log_page, review_status};
use crate::base::error::UserError;
use crate::base::progress::ProgressUpdate;
use crate::base::text::{dollars_rounded_up, one_line, pluralize};
use crate::engine::events::{BatchPlanSummary, JobId, RunEvent, RunPhase};
use crate::format::record::CollectionMode;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::message::{BackgroundWork, BatchControl, DashboardEffect, DashboardExit};
use crate::tui::state::{
    ActionToConfirm, DashboardBatchStatus, DashboardRunRequest, DashboardScreen, DashboardState,
    DashboardTask, DialogKind, JobDisplayState, RunListState, RunScreenPane, WatchModeState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// Runs the scenarios with these ids. Here an empty list means none, and not all.
pub(super) fn run_scenarios(context: &mut UpdateContext<'_>, ids: Vec<String>) {
    if ids.is_empty() {
        context.show_toast("There is no scenario to run.");
    } else {
        submit_request(context, DashboardRunRequest::Scenarios(ids));
    }
}

/// Starts a request and shows its progress, unless another is in progress. A request that may build
/// Beacon is put off until we know the command that builds its collector (its telemetry server).
/// The user may be asked for that command.
pub(super) fn submit_request(context: &mut UpdateContext<'_>, request: DashboardRunRequest) {
    // Turning watch on during a comparison starts that comparison again, as the first round.
    let replaces_comparison = context.state.watch.is_none()
        && context.state.is_comparing()
        && matches!(request, DashboardRunRequest::WatchComparison(_));
    if replaces_comparison {
        remember_request(context.state, &request);
        restart_as_watch(context);
        return;
    }
    if context.state.is_busy() {
        let cancel_key = context
            .state
            .keymap
            .key_name(KeyScope::Run, KeyAction::CancelAll);
        context.show_toast(format!(
            "A batch is running. Wait for it, or cancel it with {cancel_key}."
        ));
        return;
    }
    // A request with a task may build Beacon. `settings::on_setup_resolved` submits it again once
    // we know whether the collector's command is missing.
    if request.task().is_some() && !context.state.has_inspected_checkout {
        context.state.pending_request = Some(request);
        return;
    }
    if needs_collector_command(context.state, &request) {
        dialog::ask_for_collector_command(context, Some(request));
        return;
    }

    remember_request(context.state, &request);
    if request.task() == Some(DashboardTask::Compare) {
        context.show_screen(DashboardScreen::Review);
    } else {
        context.show_screen(DashboardScreen::Run);
    }
    context.state.opened_runs = None;
    context.state.focus = RunScreenPane::Progress;
    start_request(context, request);
}

/// Cancels the request in progress. The watch starts once that has removed its guests.
fn restart_as_watch(context: &mut UpdateContext<'_>) {
    if let Some(watch) = &mut context.state.watch {
        watch.is_outdated = true;
    }
    cancel_all(context);
}

/// Whether the user must be asked for the command that builds the collector before `request` runs.
fn needs_collector_command(state: &DashboardState, request: &DashboardRunRequest) -> bool {
    let may_build_collector = !state.environment.choices.no_build
        && (request.task().is_some() || state.doctor.is_collector_missing_or_stale());
    // The checkout's build instructions are looked up only if no command is configured.
    let has_no_command = state.setup.collector_instructions.is_some();
    may_build_collector && has_no_command && !state.has_declined_collector_command
}

/// Records what is needed to restart watch mode, or to run the same scenarios again.
fn remember_request(state: &mut DashboardState, request: &DashboardRunRequest) {
    if request.is_watch() {
        state.watch = Some(WatchModeState {
            request: request.clone(),
            is_outdated: false,
        });
    }
    match request {
        DashboardRunRequest::Compare(choice) | DashboardRunRequest::WatchComparison(choice) => {
            state.review.choice = choice.clone();
        }
        DashboardRunRequest::BuildThenRun(inner) => {
            state.last_run_request = Some((**inner).clone())
        }
        DashboardRunRequest::Scenarios(_) | DashboardRunRequest::RunAgain { .. } => {
            state.last_run_request = Some(request.clone());
        }
        _ => {}
    }
}

/// Hands a request to the engine. The dashboard becomes busy at once, before the engine answers.
fn start_request(context: &mut UpdateContext<'_>, request: DashboardRunRequest) {
    on_request_started(context, request.task());
    context.start_work(BackgroundWork::StartRequest(request));
}

/// Shows that a request is being prepared, unless the user has cancelled it in the meantime.
pub(super) fn on_request_started(context: &mut UpdateContext<'_>, task: Option<DashboardTask>) {
    let state = &mut *context.state;
    if matches!(state.batch_status, DashboardBatchStatus::Cancelling) {
        return;
    }
    if task == Some(DashboardTask::Compare) {
        review_status::on_comparison_started(state);
    }
    state.task = task;
    state.has_started_batch = false;
    state.batch_status = DashboardBatchStatus::preparing_since(state.now);
}

pub(super) fn on_preparation_progress(context: &mut UpdateContext<'_>, progress: ProgressUpdate) {
    if let DashboardBatchStatus::Preparing { output, .. } = &mut context.state.batch_status {
        output.apply_progress(progress);
    }
}

/// Starts a free batch at once, and asks before starting one that costs money. A plan that arrives
/// after the user has cancelled is ignored.
pub(super) fn on_batch_planned(context: &mut UpdateContext<'_>, plan: BatchPlanSummary) {
    if !matches!(
        context.state.batch_status,
        DashboardBatchStatus::Preparing { .. }
    ) {
        return;
    }
    match plan.max_cost_usd {
        Some(max_cost_usd) => confirm_cost(context, plan, max_cost_usd),
        None => start_batch(context, plan),
    }
}

fn confirm_cost(context: &mut UpdateContext<'_>, plan: BatchPlanSummary, max_cost_usd: f64) {
    // The amount is promised as a limit, so it must not be rounded down.
    let amount = dollars_rounded_up(max_cost_usd);
    let runs = pluralize(plan.run_count, "run");
    let mut body = vec![
        StyledLine::new(StyleRole::Text, format!("{runs} can cost at most "))
            .append(StyleRole::Warn, &amount)
            .append(StyleRole::Text, "."),
        StyledLine::default(),
        StyledLine::new(StyleRole::Muted, &plan.setup_description),
    ];
    for note in &plan.notes {
        body.push(StyledLine::new(StyleRole::Muted, note));
    }

    let title = format!("Spend up to {amount}?");
    dialog::open_confirmation(context, title, body, ActionToConfirm::StartPaidBatch(plan));
}

/// Lets a planned batch start, and replaces the previous batch on the screen.
pub(super) fn start_batch(context: &mut UpdateContext<'_>, plan: BatchPlanSummary) {
    let state = &mut *context.state;
    // The header shows a label for the Beacon build, and the checkout may have changed since that
    // label was looked up.
    let tests_several_builds = matches!(
        state.task,
        Some(DashboardTask::Compare | DashboardTask::Bisect)
    );
    if !tests_several_builds && !plan.beacon_label.is_empty() {
        state.setup.beacon_label = Some(plan.beacon_label);
    }
    // A round of watch mode starts without a key press, which is what usually clears the toast.
    if matches!(state.task, Some(DashboardTask::Round(_))) {
        state.toast = None;
    }

    state.live_runs = RunListState {
        batch_name: Some(plan.name),
        notes: plan.notes,
        skipped: plan.skipped,
        is_replay: plan.is_replay,
        started: Some(state.now),
        ..RunListState::default()
    };
    state.batch_status = DashboardBatchStatus::Running;
    state.has_started_batch = true;
    context.control_batch(BatchControl::Start);

    // Preparing the batch has done these downloads and builds, so the Doctor pane is out of date.
    if context.state.doctor.needs_download_or_build() {
        context.start_work(BackgroundWork::RunDoctor);
    }
}

pub(super) fn on_run_event(context: &mut UpdateContext<'_>, event: RunEvent) {
    match event {
        RunEvent::Queued {
            scenario,
            agent,
            via: mode,
            ..
        } => {
            let run_list = &mut context.state.live_runs;
            run_list.jobs.push(JobDisplayState {
                scenario,
                agent,
                mode,
                phases: expected_phases(run_list.is_replay, mode),
                ..JobDisplayState::default()
            });
        }
        RunEvent::Ended { problem: error } => on_batch_ended(context, error),
        RunEvent::Started { job, .. }
        | RunEvent::Phase { job, .. }
        | RunEvent::Provider { job, .. }
        | RunEvent::Agent { job, .. }
        | RunEvent::Sent { job, .. }
        | RunEvent::Logged { job, .. }
        | RunEvent::Kept { job, .. }
        | RunEvent::Finished { job, .. }
        | RunEvent::Skipped { job, .. }
        | RunEvent::Cancelled { job }
        | RunEvent::Lost { job, .. } => on_job_event(context, job, event),
    }
}

/// Returns the phases that a run will pass through, for its progress display.
fn expected_phases(is_replay: bool, mode: CollectionMode) -> &'static [RunPhase] {
    use RunPhase::{Install, Judge, Probes, Session, Settle, Setup, Start};

    // In `ci` mode the agent runs under `beacon ci exec`, so there is no install to make or probe.
    let installs_beacon = mode != CollectionMode::Ci;
    match (is_replay, installs_beacon) {
        (true, true) => &[Start, Install, Session, Settle, Judge],
        (true, false) => &[Start, Session, Settle, Judge],
        (false, true) => &[Start, Setup, Install, Session, Settle, Probes, Judge],
        (false, false) => &[Start, Setup, Session, Settle, Judge],
    }
}

/// Applies an event to one run of the batch, and updates the history and the Log page to match.
fn on_job_event(context: &mut UpdateContext<'_>, JobId(job_index): JobId, event: RunEvent) {
    let state = &mut *context.state;
    let Some(job) = state.live_runs.jobs.get_mut(job_index) else {
        return;
    };
    let has_started_or_finished =
        matches!(event, RunEvent::Started { .. } | RunEvent::Finished { .. });
    let grown_log = match &event {
        RunEvent::Logged { log, .. } => log.clone(),
        _ => None,
    };
    job.apply_event(event, state.now);

    if has_started_or_finished && let Some(dir) = job.dir.clone() {
        state.live_runs.follow_running_job();
        context.start_work(BackgroundWork::LoadHistoryEntry(dir));
    }
    if let Some(log) = grown_log {
        log_page::on_live_log_grew(context, &log);
    }
}

/// Handles the last event of a batch. `cleanup_error` says why guests (the runs' disposable
/// machines) may have been left running.
fn on_batch_ended(context: &mut UpdateContext<'_>, cleanup_error: Option<UserError>) {
    let state = &mut *context.state;
    state.live_runs.ended = Some(state.now);
    if !state.live_runs.is_selection_pinned {
        state.live_runs.select_most_severe();
    }

    if state.task.is_some() {
        // Another batch may follow, and any error is reported when the whole request finishes.
        if state.is_batch_running() {
            state.batch_status = DashboardBatchStatus::preparing_since(state.now);
        }
        return;
    }
    focus_verdict_or_notify(context);
    become_idle(context, "Some guests may still be running", cleanup_error);
}

/// Handles the end of a request, or of a round of watch mode.
pub(super) fn on_request_finished(context: &mut UpdateContext<'_>, error: Option<UserError>) {
    let state = &mut *context.state;
    // For a single batch that has run, `on_batch_ended` has already done everything.
    if state.task.is_none() && state.has_started_batch {
        return;
    }

    if state.task == Some(DashboardTask::Compare) && state.pending_exit_code.is_none() {
        if state.focus == RunScreenPane::Progress && !state.is_typing {
            state.focus = RunScreenPane::Scenarios;
        }
        if let Some(error) = error {
            review_status::on_comparison_failed(context, error);
        }
        become_idle(context, "", None);
        return;
    }

    // While the user edits and rebuilds Beacon, an error such as a compile error is an ordinary
    // result. It goes in the Verdict pane, where it needs no key to dismiss it.
    let is_build_and_run = matches!(
        state.task,
        Some(DashboardTask::Build | DashboardTask::Round(_) | DashboardTask::Changed)
    );
    if is_build_and_run && error.is_some() && state.pending_exit_code.is_none() {
        state.live_runs = RunListState {
            build_failure: error,
            ..RunListState::default()
        };
        focus_verdict_or_notify(context);
        // The error is already on the screen, so there is no error dialog to give a title.
        become_idle(context, "", None);
        return;
    }

    if !state.has_started_batch {
        // The last batch's verdicts must not be taken for those of the build that has just failed.
        if error.is_some() {
            state.live_runs = RunListState::default();
        }
        if state.focus == RunScreenPane::Progress && !state.is_typing {
            state.focus = RunScreenPane::Scenarios;
        }
        context.show_toast("Nothing was run.");
    }
    become_idle(context, "Cannot run", error);
}

/// Draws attention to a batch's result. If the user was following its progress, the focus moves to
/// the verdict. If the user is looking at something else, a toast sums the result up.
pub(super) fn focus_verdict_or_notify(context: &mut UpdateContext<'_>) {
    let state = &mut *context.state;
    let shows_live_runs = state.opened_runs.is_none();
    if shows_live_runs
        && state.focus == RunScreenPane::Progress
        && !state.live_runs.is_selection_pinned
    {
        state.focus = RunScreenPane::Verdict;
    }

    let is_result_visible = shows_live_runs
        && state.screen == DashboardScreen::Run
        && state.pages.is_empty()
        && state.is_shown_run_selected();
    if !is_result_visible {
        state.toast = Some(match &state.live_runs.build_failure {
            Some(error) => StyledLine::new(StyleRole::Fail, one_line(&error.what)),
            None => StyledLine::new(StyleRole::Text, "The batch has ended: ")
                .concat(state.live_runs.totals_row()),
        });
    }
}

/// Records that no request is in progress any more, and shows `error` if there is one. If the user
/// was waiting to quit, the dashboard exits, and the error is kept for `print_exit_summary`. It
/// also restarts watch mode if its settings have changed.
fn become_idle(context: &mut UpdateContext<'_>, error_title: &str, error: Option<UserError>) {
    let state = &mut *context.state;
    state.batch_status = DashboardBatchStatus::Idle;
    state.task = None;
    // No batch is waiting to be started, so a question about its cost must go.
    state.dialogs.retain(|dialog| {
        !matches!(
            dialog.kind,
            DialogKind::Confirm(ActionToConfirm::StartPaidBatch(_))
        )
    });

    if let Some(code) = state.pending_exit_code {
        state.live_runs.error = error;
        context.effects.push(DashboardEffect::Exit(DashboardExit {
            code,
            forced: false,
        }));
    } else if let Some(error) = error {
        context.show_error(error_title, &error);
    }
    restart_watch_if_outdated(context);
}

/// Cancels the request that is in progress, if there is one.
pub(super) fn cancel_all(context: &mut UpdateContext<'_>) {
    if context.state.is_busy() {
        context.state.batch_status = DashboardBatchStatus::Cancelling;
        context.control_batch(BatchControl::CancelAll);
    }
}

/// Turns watch mode off, which also cancels the request that is in progress.
pub(super) fn stop_watching(context: &mut UpdateContext<'_>) {
    // A watch that waits to start has no worker to say that it has ended.
    context.state.watch.take_if(|watch| watch.is_outdated);
    context.control_batch(BatchControl::StopWatching);
    if context.state.is_busy() {
        context.state.batch_status = DashboardBatchStatus::Cancelling;
    }
}

pub(super) fn on_watch_ended(context: &mut UpdateContext<'_>, error: Option<UserError>) {
    if context.state.watch.take().is_some() {
        context.show_toast("Watch is off.");
    }
    become_idle(context, "Cannot watch", error);
}

/// Restarts watch mode if its settings have changed, unless the dashboard is busy or quitting.
pub(super) fn restart_watch_if_outdated(context: &mut UpdateContext<'_>) {
    if context.state.is_busy() || context.state.pending_exit_code.is_some() {
        return;
    }
    if let Some(watch) = &mut context.state.watch
        && watch.is_outdated
    {
        watch.is_outdated = false;
        let request = watch.request.clone();
        start_request(context, request);
    }
}
