//! A batch from its request to its end, and leaving while one runs.

use super::context::Update;
use crate::base::problem::Problem;
use crate::base::text::{count, one_line};
use crate::record::Via;
use crate::runner::{JobId, Phase, RunEvent};
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, Exit, Order, Plan, Request, Work};
use crate::tui::state::{Batch, Board, Intent, Job, Output, Pane, Purpose, Screen, Task, Watch};

/// The exit code that a shell gives for Ctrl-C.
const INTERRUPTED: u8 = 130;

impl Update<'_> {
    pub(super) fn run(&mut self, ids: Vec<String>) {
        if ids.is_empty() {
            return self.tell("There is no scenario to run.");
        }
        self.request(Request::Scenarios(ids));
    }

    pub(super) fn request(&mut self, request: Request) {
        if self.state.is_busy() {
            let cancel = self.state.keys.name(Scope::Run, Action::CancelAll);
            return self.tell(format!("A batch is running. Wait for it, or cancel it with {cancel}."));
        }
        if request.task().is_some() && !self.state.has_seen_checkout {
            self.state.waiting_request = Some(request);
            return;
        }
        if request.task().is_some()
            && self.state.setup.collector_instructions.is_some()
            && !self.state.has_declined_command
        {
            return self.ask_for_collector_command(Some(request));
        }
        match &request {
            Request::Watch(ids) => self.state.watch = Some(Watch { ids: ids.clone(), is_outdated: false }),
            Request::Build(then) => self.state.last_round = Some((**then).clone()),
            Request::Scenarios(_) | Request::Again(..) => self.state.last_round = Some(request.clone()),
            _ => {}
        }
        self.show(Screen::Run);
        (self.state.visit, self.state.focus) = (None, Pane::Progress);
        self.began(request.task());
        self.ask_for(Work::Plan(request));
    }

    pub(super) fn began(&mut self, task: Option<Task>) {
        if !matches!(self.state.batch, Batch::Cancelling) {
            (self.state.task, self.state.has_started) = (task, false);
            self.state.batch = Batch::Preparing { since: self.state.now, output: Output::default() };
        }
    }

    pub(super) fn planned(&mut self, plan: Plan) {
        if !matches!(self.state.batch, Batch::Preparing { .. }) {
            return;
        }
        let Some(dollars) = plan.ceiling else { return self.start(plan) };
        // Rounded up, since it is a promise.
        let amount = crate::base::text::dollars_rounded_up(dollars);
        let sentence = Row::of(Role::Text, format!("{} can cost at most ", count(plan.runs, "run")));
        let mut body = vec![sentence.and(Role::Warn, &amount).and(Role::Text, "."), Row::default()];
        body.extend([&plan.testbed].into_iter().chain(&plan.notes).map(|note| Row::of(Role::Muted, note)));
        self.ask(format!("Spend up to {amount}?"), body, Intent::Spend(plan));
    }

    pub(super) fn start(&mut self, Plan { name, beacon, notes, skipped, is_replay, .. }: Plan) {
        // The checkout may have changed since the header was filled in. A comparison has two builds.
        if !matches!(self.state.task, Some(Task::Compare | Task::Bisect)) && !beacon.is_empty() {
            self.state.setup.beacon = Some(beacon);
        }
        // With watch on, no key comes to take it away.
        if matches!(self.state.task, Some(Task::Round(_))) {
            self.state.toast = None;
        }
        let started = Some(self.state.now);
        self.state.live = Board { name: Some(name), notes, skipped, is_replay, started, ..Board::default() };
        (self.state.batch, self.state.has_started) = (Batch::Running, true);
        self.ask_for(Work::Order(Order::Start));
        if self.state.doctor.awaits_download() {
            self.ask_for(Work::Examine);
        }
    }

    /// A single batch that has run has said all by its last event.
    pub(super) fn done(&mut self, problem: Option<Problem>) {
        let state = &mut *self.state;
        match (state.task, problem) {
            (None, _) if state.has_started => {}
            (Some(Task::Build | Task::Round(_) | Task::Changed), Some(problem)) if state.leaving.is_none() => {
                state.live = Board { failure: Some(problem), ..Board::default() };
                self.turn_to_verdict();
                self.become_idle("", None);
            }
            (_, problem) => {
                if !state.has_started {
                    if state.focus == Pane::Progress && !state.typing {
                        state.focus = Pane::Scenarios;
                    }
                    self.tell("Nothing was run.");
                }
                self.become_idle("That could not be done", problem);
            }
        }
    }

    pub(super) fn run_event(&mut self, event: RunEvent) {
        let state = &mut *self.state;
        let JobId(index) = match event {
            RunEvent::Queued { scenario, agent, via, .. } => {
                let phases = phases(state.live.is_replay, via != Via::Ci);
                state.live.jobs.push(Job { scenario, agent, via, phases, ..Job::default() });
                return;
            }
            RunEvent::Ended { problem } => return self.ended(problem),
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
        let Some(job) = state.live.jobs.get_mut(index) else { return };
        let turning_point = matches!(event, RunEvent::Started { .. } | RunEvent::Finished { .. });
        let grown = if let RunEvent::Logged { log, .. } = &event { log.clone() } else { None };
        job.take(event, state.now);
        if let Some(dir) = job.dir.as_ref().filter(|_| turning_point).cloned() {
            state.live.follow();
            self.ask_for(Work::List(dir));
        }
        grown.into_iter().for_each(|log| self.live_log_grew(&log));
    }

    fn ended(&mut self, problem: Option<Problem>) {
        let state = &mut *self.state;
        state.live.ended = Some(state.now);
        if !state.live.pinned {
            state.live.select_gravest();
        }
        if state.task.is_some() {
            // Its next batch may follow, and `done` hears of any problem.
            if state.is_running() {
                state.batch = Batch::Preparing { since: state.now, output: Output::default() };
            }
            return;
        }
        self.turn_to_verdict();
        self.become_idle("Guests may be left", problem);
    }

    /// Puts the focus on the news, or where the user is elsewhere, tells of it.
    pub(super) fn turn_to_verdict(&mut self) {
        let state = &mut *self.state;
        if !state.live.pinned && state.focus == Pane::Progress && state.visit.is_none() {
            state.focus = Pane::Verdict;
        }
        if state.screen != Screen::Run || !state.pages.is_empty() || state.visit.is_some() || !state.is_on_board() {
            let failure = state.live.failure.as_ref().map(|problem| Row::of(Role::Fail, one_line(&problem.what)));
            state.toast =
                Some(failure.unwrap_or_else(|| Row::of(Role::Text, "The batch has ended: ").join(state.live.totals())));
        }
    }

    pub(super) fn become_idle(&mut self, title: &str, problem: Option<Problem>) {
        let state = &mut *self.state;
        (state.batch, state.task) = (Batch::Idle, None);
        state.dialogs.retain(|dialog| !matches!(dialog.purpose, Purpose::Ask(Intent::Spend(_))));
        match (state.leaving, problem) {
            (Some(code), problem) => {
                state.live.trouble = problem;
                self.effects.push(Effect::Exit(Exit { code, forced: false }));
            }
            (None, Some(problem)) => self.complain(title, &problem),
            (None, None) => {}
        }
        self.renew_watch();
    }

    pub(super) fn cancel_all(&mut self) {
        if self.state.is_busy() {
            self.state.batch = Batch::Cancelling;
            self.ask_for(Work::Order(Order::CancelAll));
        }
    }

    pub(super) fn quit(&mut self) {
        if self.state.is_generating() {
            let what = "The generated sessions will be cancelled and the guests removed.";
            return self.ask("Quit while sessions run?", vec![Row::of(Role::Text, what)], Intent::Quit);
        }
        if !self.state.is_running() {
            return self.leave(0);
        }
        let left = count(self.state.live.jobs.iter().filter(|job| !job.has_ended()).count(), "run");
        let what = format!("{left} will be cancelled and the guests removed. What has ended is saved.");
        self.ask("Quit during a batch?", vec![Row::of(Role::Text, what)], Intent::Quit);
    }

    pub(super) fn interrupt(&mut self) {
        self.terminate(if self.state.is_busy() { INTERRUPTED } else { 0 });
    }

    /// The second time, without waiting for the guests to go. A closed terminal may be noticed twice.
    pub(super) fn terminate(&mut self, code: u8) {
        if self.state.leaving.is_some() && code != Exit::HUNG_UP {
            self.effects.push(Effect::Exit(Exit { code, forced: true }));
        } else {
            self.leave(code);
        }
    }

    pub(super) fn leave(&mut self, code: u8) {
        if self.state.is_busy() {
            self.state.dialogs.clear();
            (self.state.leaving, self.state.typing) = (Some(code), false);
            self.cancel_all();
        } else {
            self.effects.push(Effect::Exit(Exit { code, forced: false }));
        }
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
