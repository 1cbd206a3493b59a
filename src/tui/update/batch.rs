//! A batch from its request to its end, and leaving while one runs.

use super::context::UpdateContext;
use super::{dialog, pages};
use crate::base::error::UserError;
use crate::base::text::{one_line, pluralize};
use crate::engine::events::BatchPlanSummary;
use crate::engine::events::{JobId, RunEvent, RunPhase};
use crate::format::record::CollectionMode;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::message::{BackgroundWork, BatchControl, DashboardEffect, DashboardExit};
use crate::tui::state::DashboardRunRequest;
use crate::tui::state::{
    ActionToConfirm, DashboardBatchStatus, DashboardScreen, DashboardTask, DialogKind,
    JobDisplayState, OutputTailState, RunListState, RunScreenPane, WatchModeState,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The exit code that a shell gives for Ctrl-C.
const INTERRUPTED: u8 = 130;

pub(super) fn run_scenarios(update: &mut UpdateContext<'_>, ids: Vec<String>) {
    if ids.is_empty() {
        return update.show_toast("There is no scenario to run.");
    }
    submit_request(update, DashboardRunRequest::Scenarios(ids));
}

pub(super) fn submit_request(update: &mut UpdateContext<'_>, request: DashboardRunRequest) {
    if update.state.is_busy() {
        let cancel = update
            .state
            .keymap
            .key_name(KeyScope::Run, KeyAction::CancelAll);
        return update.show_toast(format!(
            "A batch is running. Wait for it, or cancel it with {cancel}."
        ));
    }
    if request.task().is_some() && !update.state.has_inspected_checkout {
        update.state.pending_request = Some(request);
        return;
    }
    let may_build = !update.state.environment.choices.no_build;
    let wants_command = may_build
        && (request.task().is_some() || update.state.doctor.is_collector_missing_or_stale());
    if wants_command
        && update.state.setup.collector_instructions.is_some()
        && !update.state.has_declined_collector_command
    {
        return dialog::ask_for_collector_command(update, Some(request));
    }
    match &request {
        DashboardRunRequest::Watch(ids) => {
            update.state.watch = Some(WatchModeState {
                scenario_ids: ids.clone(),
                is_outdated: false,
            })
        }
        DashboardRunRequest::BuildThenRun(then) => {
            update.state.last_run_request = Some((**then).clone())
        }
        DashboardRunRequest::Scenarios(_) | DashboardRunRequest::RunAgain(..) => {
            update.state.last_run_request = Some(request.clone())
        }
        _ => {}
    }
    update.show_screen(DashboardScreen::Run);
    (update.state.opened_runs, update.state.focus) = (None, RunScreenPane::Progress);
    on_request_started(update, request.task());
    update.start_work(BackgroundWork::PlanBatch(request));
}

pub(super) fn on_request_started(update: &mut UpdateContext<'_>, task: Option<DashboardTask>) {
    if !matches!(update.state.batch_status, DashboardBatchStatus::Cancelling) {
        (update.state.task, update.state.has_started_batch) = (task, false);
        update.state.batch_status = DashboardBatchStatus::Preparing {
            since: update.state.now,
            output: OutputTailState::default(),
        };
    }
}

pub(super) fn on_batch_planned(update: &mut UpdateContext<'_>, plan: BatchPlanSummary) {
    if !matches!(
        update.state.batch_status,
        DashboardBatchStatus::Preparing { .. }
    ) {
        return;
    }
    let Some(dollars) = plan.max_cost_usd else {
        return start(update, plan);
    };
    // Rounded up, since it is a promise.
    let amount = crate::base::text::dollars_rounded_up(dollars);
    let sentence = StyledLine::new(
        StyleRole::Text,
        format!("{} can cost at most ", pluralize(plan.run_count, "run")),
    );
    let mut body = vec![
        sentence
            .append(StyleRole::Warn, &amount)
            .append(StyleRole::Text, "."),
        StyledLine::default(),
    ];
    body.extend(
        [&plan.setup_description]
            .into_iter()
            .chain(&plan.notes)
            .map(|note| StyledLine::new(StyleRole::Muted, note)),
    );
    dialog::open_confirmation(
        update,
        format!("Spend up to {amount}?"),
        body,
        ActionToConfirm::StartPaidBatch(plan),
    );
}

pub(super) fn start(
    update: &mut UpdateContext<'_>,
    BatchPlanSummary {
        name,
        beacon_label: beacon,
        notes,
        skipped,
        is_replay,
        ..
    }: BatchPlanSummary,
) {
    // The checkout may have changed since the header was filled in. A comparison has two builds.
    if !matches!(
        update.state.task,
        Some(DashboardTask::Compare | DashboardTask::Bisect)
    ) && !beacon.is_empty()
    {
        update.state.setup.beacon = Some(beacon);
    }
    // With watch on, no key comes to take it away.
    if matches!(update.state.task, Some(DashboardTask::Round(_))) {
        update.state.toast = None;
    }
    let started = Some(update.state.now);
    update.state.live_runs = RunListState {
        batch_name: Some(name),
        notes,
        skipped,
        is_replay,
        started,
        ..RunListState::default()
    };
    (update.state.batch_status, update.state.has_started_batch) =
        (DashboardBatchStatus::Running, true);
    update.start_work(BackgroundWork::ControlBatch(BatchControl::Start));
    if update.state.doctor.needs_download_or_build() {
        update.start_work(BackgroundWork::RunDoctor);
    }
}

/// A single batch that has run has said all by its last event.
pub(super) fn on_request_finished(update: &mut UpdateContext<'_>, problem: Option<UserError>) {
    let state = &mut *update.state;
    match (state.task, problem) {
        (None, _) if state.has_started_batch => {}
        (
            Some(DashboardTask::Build | DashboardTask::Round(_) | DashboardTask::Changed),
            Some(problem),
        ) if state.pending_exit_code.is_none() => {
            state.live_runs = RunListState {
                build_failure: Some(problem),
                ..RunListState::default()
            };
            focus_verdict_or_notify(update);
            become_idle(update, "", None);
        }
        (_, problem) => {
            if !state.has_started_batch {
                // The last batch's verdicts must not stand as those of the build that has just failed.
                if problem.is_some() {
                    state.live_runs = RunListState::default();
                }
                if state.focus == RunScreenPane::Progress && !state.is_typing {
                    state.focus = RunScreenPane::Scenarios;
                }
                update.show_toast("Nothing was run.");
            }
            become_idle(update, "That could not be done", problem);
        }
    }
}

pub(super) fn on_run_event(update: &mut UpdateContext<'_>, event: RunEvent) {
    let state = &mut *update.state;
    let JobId(index) = match event {
        RunEvent::Queued {
            scenario,
            agent,
            via,
            ..
        } => {
            let phases = phases(state.live_runs.is_replay, via != CollectionMode::Ci);
            state.live_runs.jobs.push(JobDisplayState {
                scenario,
                agent,
                mode: via,
                phases,
                ..JobDisplayState::default()
            });
            return;
        }
        RunEvent::Ended { problem } => return ended(update, problem),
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
        | RunEvent::Lost { job, .. } => job,
    };
    let Some(job) = state.live_runs.jobs.get_mut(index) else {
        return;
    };
    let turning_point = matches!(event, RunEvent::Started { .. } | RunEvent::Finished { .. });
    let grown = if let RunEvent::Logged { log, .. } = &event {
        log.clone()
    } else {
        None
    };
    job.apply_event(event, state.now);
    if let Some(dir) = job.dir.as_ref().filter(|_| turning_point).cloned() {
        state.live_runs.follow_running_job();
        update.start_work(BackgroundWork::LoadHistoryEntry(dir));
    }
    grown
        .into_iter()
        .for_each(|log| pages::on_live_log_grew(update, &log));
}

fn ended(update: &mut UpdateContext<'_>, problem: Option<UserError>) {
    let state = &mut *update.state;
    state.live_runs.ended = Some(state.now);
    if !state.live_runs.is_selection_pinned {
        state.live_runs.select_most_severe();
    }
    if state.task.is_some() {
        // Its next batch may follow, and `done` hears of any problem.
        if state.is_batch_running() {
            state.batch_status = DashboardBatchStatus::Preparing {
                since: state.now,
                output: OutputTailState::default(),
            };
        }
        return;
    }
    focus_verdict_or_notify(update);
    become_idle(update, "Guests may be left", problem);
}

/// Puts the focus on the news, or where the user is elsewhere, tells of it.
pub(super) fn focus_verdict_or_notify(update: &mut UpdateContext<'_>) {
    let state = &mut *update.state;
    if !state.live_runs.is_selection_pinned
        && state.focus == RunScreenPane::Progress
        && state.opened_runs.is_none()
    {
        state.focus = RunScreenPane::Verdict;
    }
    if state.screen != DashboardScreen::Run
        || !state.pages.is_empty()
        || state.opened_runs.is_some()
        || !state.is_shown_run_selected()
    {
        let failure = state
            .live_runs
            .build_failure
            .as_ref()
            .map(|problem| StyledLine::new(StyleRole::Fail, one_line(&problem.what)));
        state.toast = Some(failure.unwrap_or_else(|| {
            StyledLine::new(StyleRole::Text, "The batch has ended: ")
                .concat(state.live_runs.totals_row())
        }));
    }
}

pub(super) fn become_idle(update: &mut UpdateContext<'_>, title: &str, problem: Option<UserError>) {
    let state = &mut *update.state;
    (state.batch_status, state.task) = (DashboardBatchStatus::Idle, None);
    state.dialogs.retain(|dialog| {
        !matches!(
            dialog.kind,
            DialogKind::Confirm(ActionToConfirm::StartPaidBatch(_))
        )
    });
    match (state.pending_exit_code, problem) {
        (Some(code), problem) => {
            state.live_runs.error = problem;
            update.effects.push(DashboardEffect::Exit(DashboardExit {
                code,
                forced: false,
            }));
        }
        (None, Some(problem)) => update.show_error(title, &problem),
        (None, None) => {}
    }
    restart_watch_if_outdated(update);
}

pub(super) fn cancel_all(update: &mut UpdateContext<'_>) {
    if update.state.is_busy() {
        update.state.batch_status = DashboardBatchStatus::Cancelling;
        update.start_work(BackgroundWork::ControlBatch(BatchControl::CancelAll));
    }
}

pub(super) fn request_quit(update: &mut UpdateContext<'_>) {
    if update.state.is_running_generated_sessions() {
        let what = "The generated sessions will be cancelled and the guests removed.";
        return dialog::open_confirmation(
            update,
            "Quit while sessions run?",
            vec![StyledLine::new(StyleRole::Text, what)],
            ActionToConfirm::Quit,
        );
    }
    if !update.state.is_batch_running() {
        return begin_exit(update, 0);
    }
    let left = pluralize(
        update
            .state
            .live_runs
            .jobs
            .iter()
            .filter(|job| !job.has_ended())
            .count(),
        "run",
    );
    let what = format!("{left} will be cancelled and the guests removed. What has ended is saved.");
    dialog::open_confirmation(
        update,
        "Quit during a batch?",
        vec![StyledLine::new(StyleRole::Text, what)],
        ActionToConfirm::Quit,
    );
}

pub(super) fn interrupt(update: &mut UpdateContext<'_>) {
    terminate(
        update,
        if update.state.is_busy() {
            INTERRUPTED
        } else {
            0
        },
    );
}

/// The second time, without waiting for the guests to go. A closed terminal may be noticed twice.
pub(super) fn terminate(update: &mut UpdateContext<'_>, code: u8) {
    if update.state.pending_exit_code.is_some() && code != DashboardExit::SIGHUP_CODE {
        update
            .effects
            .push(DashboardEffect::Exit(DashboardExit { code, forced: true }));
    } else {
        begin_exit(update, code);
    }
}

pub(super) fn begin_exit(update: &mut UpdateContext<'_>, code: u8) {
    if update.state.is_busy() {
        update.state.dialogs.clear();
        (update.state.pending_exit_code, update.state.is_typing) = (Some(code), false);
        cancel_all(update);
    } else {
        update.effects.push(DashboardEffect::Exit(DashboardExit {
            code,
            forced: false,
        }));
    }
}

fn phases(is_replay: bool, installs: bool) -> &'static [RunPhase] {
    use RunPhase::{Install, Judge, Probes, Session, Settle, Setup, Start};
    match (is_replay, installs) {
        (true, true) => &[Start, Install, Session, Settle, Judge],
        (true, false) => &[Start, Session, Settle, Judge],
        (false, true) => &[Start, Setup, Install, Session, Settle, Probes, Judge],
        (false, false) => &[Start, Setup, Session, Settle, Judge],
    }
}

/// Starts the watch anew if the choices have changed.
pub(super) fn restart_watch_if_outdated(update: &mut UpdateContext<'_>) {
    let is_free = !update.state.is_busy() && update.state.pending_exit_code.is_none();
    if let Some(watch) = update
        .state
        .watch
        .as_mut()
        .filter(|watch| is_free && watch.is_outdated)
    {
        watch.is_outdated = false;
        let request = DashboardRunRequest::Watch(watch.scenario_ids.clone());
        on_request_started(update, request.task());
        update.start_work(BackgroundWork::PlanBatch(request));
    }
}
