//! A batch from its request to its end, and leaving while one runs.

use super::context::Update;
use crate::problem::Problem;
use crate::record::Via;
use crate::runner::{JobId, Phase, RunEvent};
use crate::text::count;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Effect, Exit, Order, Plan, Request, Work};
use crate::tui::state::{Batch, Board, Intent, Job, Output, Pane, Purpose, Screen};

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
            let cancel = keys::name(Scope::Run, Action::CancelAll);
            return self.tell(format!("A batch is running. Wait for it, or cancel it with {cancel}."));
        }
        self.show(Screen::Run);
        (self.state.visit, self.state.focus) = (None, Pane::Progress);
        self.state.batch = Batch::Preparing { since: self.state.now, output: Output::default() };
        self.ask_for(Work::Plan(request));
    }

    pub(super) fn planned(&mut self, plan: Plan) {
        if !matches!(self.state.batch, Batch::Preparing { .. }) {
            return;
        }
        let Some(dollars) = plan.ceiling else { return self.start(plan) };
        // Rounded up, since it is a promise.
        let amount = crate::text::dollars_rounded_up(dollars);
        let sentence = Row::of(Role::Text, format!("{} can cost at most ", count(plan.runs, "run")));
        let mut body = vec![sentence.and(Role::Warn, &amount).and(Role::Text, "."), Row::default()];
        body.extend([&plan.rig].into_iter().chain(&plan.notes).map(|note| Row::of(Role::Muted, note)));
        self.ask(format!("Spend up to {amount}?"), body, Intent::Spend(plan));
    }

    pub(super) fn start(&mut self, Plan { name, notes, skipped, is_replay, .. }: Plan) {
        let started = Some(self.state.now);
        self.state.live = Board { name: Some(name), notes, skipped, is_replay, started, ..Board::default() };
        self.state.batch = Batch::Running;
        self.ask_for(Work::Order(Order::Start));
        if self.state.doctor.awaits_download() {
            self.ask_for(Work::Examine);
        }
    }

    pub(super) fn abandoned(&mut self, problem: Option<Problem>) {
        if self.state.focus == Pane::Progress && !self.state.typing {
            self.state.focus = Pane::Scenarios;
        }
        self.tell("Nothing was run.");
        self.settle("The batch cannot start", problem);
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
        job.take(event, state.now);
        if let Some(dir) = job.dir.as_ref().filter(|_| turning_point).cloned() {
            state.live.follow();
            self.ask_for(Work::List(dir));
        }
    }

    fn ended(&mut self, problem: Option<Problem>) {
        let state = &mut *self.state;
        state.live.ended = Some(state.now);
        if !state.live.pinned {
            state.live.select_gravest();
            if state.focus == Pane::Progress && state.visit.is_none() {
                state.focus = Pane::Verdict;
            }
        }
        if state.screen != Screen::Run || !state.pages.is_empty() || state.visit.is_some() {
            state.toast = Some(Row::of(Role::Text, "The batch has ended: ").join(state.live.totals()));
        }
        self.settle("Guests may be left", problem);
    }

    fn settle(&mut self, title: &str, problem: Option<Problem>) {
        let state = &mut *self.state;
        state.batch = Batch::Idle;
        state.dialogs.retain(|dialog| !matches!(dialog.purpose, Purpose::Ask(Intent::Spend(_))));
        match (state.leaving, problem) {
            (Some(code), problem) => {
                state.live.trouble = problem;
                self.effects.push(Effect::Exit(Exit { code, forced: false }));
            }
            (None, Some(problem)) => self.complain(title, &problem),
            (None, None) => {}
        }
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
