//! A batch from its request to its end, and leaving while one runs.

use super::context::Update;
use super::{dialog, pages};
use crate::base::problem::Problem;
use crate::base::text::{count, one_line};
use crate::engine::runner::{JobId, Phase, RunEvent};
use crate::format::record::Via;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, Exit, Order, Plan, Request, Work};
use crate::tui::state::{Batch, Board, Intent, Job, Output, Pane, Purpose, Screen, Task, Watch};

/// The exit code that a shell gives for Ctrl-C.
const INTERRUPTED: u8 = 130;

pub(super) fn run(update: &mut Update<'_>, ids: Vec<String>) {
    if ids.is_empty() {
        return update.tell("There is no scenario to run.");
    }
    request(update, Request::Scenarios(ids));
}

pub(super) fn request(update: &mut Update<'_>, request: Request) {
    if update.state.is_busy() {
        let cancel = update.state.keys.name(Scope::Run, Action::CancelAll);
        return update.tell(format!(
            "A batch is running. Wait for it, or cancel it with {cancel}."
        ));
    }
    if request.task().is_some() && !update.state.has_seen_checkout {
        update.state.waiting_request = Some(request);
        return;
    }
    let may_build = !update.state.environment.choices.no_build;
    let wants_command =
        may_build && (request.task().is_some() || update.state.doctor.lacks_collector());
    if wants_command
        && update.state.setup.collector_instructions.is_some()
        && !update.state.has_declined_command
    {
        return dialog::ask_for_collector_command(update, Some(request));
    }
    match &request {
        Request::Watch(ids) => {
            update.state.watch = Some(Watch {
                ids: ids.clone(),
                is_outdated: false,
            })
        }
        Request::Build(then) => update.state.last_round = Some((**then).clone()),
        Request::Scenarios(_) | Request::Again(..) => {
            update.state.last_round = Some(request.clone())
        }
        _ => {}
    }
    update.show(Screen::Run);
    (update.state.visit, update.state.focus) = (None, Pane::Progress);
    began(update, request.task());
    update.ask_for(Work::Plan(request));
}

pub(super) fn began(update: &mut Update<'_>, task: Option<Task>) {
    if !matches!(update.state.batch, Batch::Cancelling) {
        (update.state.task, update.state.has_started) = (task, false);
        update.state.batch = Batch::Preparing {
            since: update.state.now,
            output: Output::default(),
        };
    }
}

pub(super) fn planned(update: &mut Update<'_>, plan: Plan) {
    if !matches!(update.state.batch, Batch::Preparing { .. }) {
        return;
    }
    let Some(dollars) = plan.ceiling else {
        return start(update, plan);
    };
    // Rounded up, since it is a promise.
    let amount = crate::base::text::dollars_rounded_up(dollars);
    let sentence = Row::of(
        Role::Text,
        format!("{} can cost at most ", count(plan.runs, "run")),
    );
    let mut body = vec![
        sentence.and(Role::Warn, &amount).and(Role::Text, "."),
        Row::default(),
    ];
    body.extend(
        [&plan.testbed]
            .into_iter()
            .chain(&plan.notes)
            .map(|note| Row::of(Role::Muted, note)),
    );
    dialog::ask(
        update,
        format!("Spend up to {amount}?"),
        body,
        Intent::Spend(plan),
    );
}

pub(super) fn start(
    update: &mut Update<'_>,
    Plan {
        name,
        beacon,
        notes,
        skipped,
        is_replay,
        ..
    }: Plan,
) {
    // The checkout may have changed since the header was filled in. A comparison has two builds.
    if !matches!(update.state.task, Some(Task::Compare | Task::Bisect)) && !beacon.is_empty() {
        update.state.setup.beacon = Some(beacon);
    }
    // With watch on, no key comes to take it away.
    if matches!(update.state.task, Some(Task::Round(_))) {
        update.state.toast = None;
    }
    let started = Some(update.state.now);
    update.state.live = Board {
        name: Some(name),
        notes,
        skipped,
        is_replay,
        started,
        ..Board::default()
    };
    (update.state.batch, update.state.has_started) = (Batch::Running, true);
    update.ask_for(Work::Order(Order::Start));
    if update.state.doctor.awaits_preparation() {
        update.ask_for(Work::Examine);
    }
}

/// A single batch that has run has said all by its last event.
pub(super) fn done(update: &mut Update<'_>, problem: Option<Problem>) {
    let state = &mut *update.state;
    match (state.task, problem) {
        (None, _) if state.has_started => {}
        (Some(Task::Build | Task::Round(_) | Task::Changed), Some(problem))
            if state.leaving.is_none() =>
        {
            state.live = Board {
                failure: Some(problem),
                ..Board::default()
            };
            turn_to_verdict(update);
            become_idle(update, "", None);
        }
        (_, problem) => {
            if !state.has_started {
                // The last batch's verdicts must not stand as those of the build that has just failed.
                if problem.is_some() {
                    state.live = Board::default();
                }
                if state.focus == Pane::Progress && !state.typing {
                    state.focus = Pane::Scenarios;
                }
                update.tell("Nothing was run.");
            }
            become_idle(update, "That could not be done", problem);
        }
    }
}

pub(super) fn run_event(update: &mut Update<'_>, event: RunEvent) {
    let state = &mut *update.state;
    let JobId(index) = match event {
        RunEvent::Queued {
            scenario,
            agent,
            via,
            ..
        } => {
            let phases = phases(state.live.is_replay, via != Via::Ci);
            state.live.jobs.push(Job {
                scenario,
                agent,
                via,
                phases,
                ..Job::default()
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
    let Some(job) = state.live.jobs.get_mut(index) else {
        return;
    };
    let turning_point = matches!(event, RunEvent::Started { .. } | RunEvent::Finished { .. });
    let grown = if let RunEvent::Logged { log, .. } = &event {
        log.clone()
    } else {
        None
    };
    job.take(event, state.now);
    if let Some(dir) = job.dir.as_ref().filter(|_| turning_point).cloned() {
        state.live.follow();
        update.ask_for(Work::List(dir));
    }
    grown
        .into_iter()
        .for_each(|log| pages::live_log_grew(update, &log));
}

fn ended(update: &mut Update<'_>, problem: Option<Problem>) {
    let state = &mut *update.state;
    state.live.ended = Some(state.now);
    if !state.live.pinned {
        state.live.select_gravest();
    }
    if state.task.is_some() {
        // Its next batch may follow, and `done` hears of any problem.
        if state.is_running() {
            state.batch = Batch::Preparing {
                since: state.now,
                output: Output::default(),
            };
        }
        return;
    }
    turn_to_verdict(update);
    become_idle(update, "Guests may be left", problem);
}

/// Puts the focus on the news, or where the user is elsewhere, tells of it.
pub(super) fn turn_to_verdict(update: &mut Update<'_>) {
    let state = &mut *update.state;
    if !state.live.pinned && state.focus == Pane::Progress && state.visit.is_none() {
        state.focus = Pane::Verdict;
    }
    if state.screen != Screen::Run
        || !state.pages.is_empty()
        || state.visit.is_some()
        || !state.is_on_board()
    {
        let failure = state
            .live
            .failure
            .as_ref()
            .map(|problem| Row::of(Role::Fail, one_line(&problem.what)));
        state.toast = Some(failure.unwrap_or_else(|| {
            Row::of(Role::Text, "The batch has ended: ").join(state.live.totals())
        }));
    }
}

pub(super) fn become_idle(update: &mut Update<'_>, title: &str, problem: Option<Problem>) {
    let state = &mut *update.state;
    (state.batch, state.task) = (Batch::Idle, None);
    state
        .dialogs
        .retain(|dialog| !matches!(dialog.purpose, Purpose::Ask(Intent::Spend(_))));
    match (state.leaving, problem) {
        (Some(code), problem) => {
            state.live.trouble = problem;
            update.effects.push(Effect::Exit(Exit {
                code,
                forced: false,
            }));
        }
        (None, Some(problem)) => update.complain(title, &problem),
        (None, None) => {}
    }
    renew_watch(update);
}

pub(super) fn cancel_all(update: &mut Update<'_>) {
    if update.state.is_busy() {
        update.state.batch = Batch::Cancelling;
        update.ask_for(Work::Order(Order::CancelAll));
    }
}

pub(super) fn quit(update: &mut Update<'_>) {
    if update.state.is_generating() {
        let what = "The generated sessions will be cancelled and the guests removed.";
        return dialog::ask(
            update,
            "Quit while sessions run?",
            vec![Row::of(Role::Text, what)],
            Intent::Quit,
        );
    }
    if !update.state.is_running() {
        return leave(update, 0);
    }
    let left = count(
        update
            .state
            .live
            .jobs
            .iter()
            .filter(|job| !job.has_ended())
            .count(),
        "run",
    );
    let what = format!("{left} will be cancelled and the guests removed. What has ended is saved.");
    dialog::ask(
        update,
        "Quit during a batch?",
        vec![Row::of(Role::Text, what)],
        Intent::Quit,
    );
}

pub(super) fn interrupt(update: &mut Update<'_>) {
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
pub(super) fn terminate(update: &mut Update<'_>, code: u8) {
    if update.state.leaving.is_some() && code != Exit::HUNG_UP {
        update
            .effects
            .push(Effect::Exit(Exit { code, forced: true }));
    } else {
        leave(update, code);
    }
}

pub(super) fn leave(update: &mut Update<'_>, code: u8) {
    if update.state.is_busy() {
        update.state.dialogs.clear();
        (update.state.leaving, update.state.typing) = (Some(code), false);
        cancel_all(update);
    } else {
        update.effects.push(Effect::Exit(Exit {
            code,
            forced: false,
        }));
    }
}

fn phases(is_replay: bool, installs: bool) -> &'static [Phase] {
    use Phase::{Install, Judge, Probes, Session, Settle, Setup, Start};
    match (is_replay, installs) {
        (true, true) => &[Start, Install, Session, Settle, Judge],
        (true, false) => &[Start, Session, Settle, Judge],
        (false, true) => &[Start, Setup, Install, Session, Settle, Probes, Judge],
        (false, false) => &[Start, Setup, Session, Settle, Judge],
    }
}

/// Starts the watch anew if the choices have changed.
pub(super) fn renew_watch(update: &mut Update<'_>) {
    let is_free = !update.state.is_busy() && update.state.leaving.is_none();
    if let Some(watch) = update
        .state
        .watch
        .as_mut()
        .filter(|watch| is_free && watch.is_outdated)
    {
        watch.is_outdated = false;
        let request = Request::Watch(watch.ids.clone());
        began(update, request.task());
        update.ask_for(Work::Plan(request));
    }
}
