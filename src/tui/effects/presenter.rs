//! The dashboard as `app` sees it: it is shown each batch, and brings the user's orders back.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Mailbox;
use crate::analysis::report::NotTested;
use crate::base::problem::{Context, Problem, Result};
use crate::base::progress::{Progress, Update};
use crate::engine::doctor::Environment;
use crate::engine::jobs::launch::{Ended, Viewer};
use crate::engine::jobs::watch::{Audience, News};
use crate::engine::runner::Options;
use crate::engine::runner::{Batch, RunEvent, Running};
use crate::store::history::name_of;
use crate::tui::message::Request;
use crate::tui::message::{Conclusion, Message, Order, Plan};
use crate::tui::state::Task;

/// A request, with the choices of the moment at which it was made.
pub struct Assignment {
    pub request: Request,
    pub environment: Environment,
    pub options: Options,
}

/// Does what an assignment asks. A watch calls it again for what is asked while it waits.
pub type CarryOut = for<'a> fn(Assignment, &'a mut Presenter) -> LocalBoxFuture<'a, ()>;

/// Says how far a batch reaches, and which of its files were too broken to run.
pub fn conclusion(ended: &Ended) -> Conclusion {
    let broken = ended
        .runs
        .iter()
        .filter(|run| run.meta.run.state.is_none())
        .filter_map(|run| run.verdict.reason.clone());
    let not_tested = NotTested::by(&ended.runs)
        .filter(|left| !left.is_empty())
        .map(|left| format!("not tested: {left}"));
    Conclusion {
        notes: broken.chain(not_tested).collect(),
        ..Conclusion::default()
    }
}

/// What the screen's thread sends.
pub enum Command {
    Order(Order),
    /// For a watch to do while it waits.
    Meanwhile(Box<Assignment>),
}

/// The hold on the thread that carries out a request. Dropping it stops the work.
pub struct Handle {
    commands: mpsc::UnboundedSender<Command>,
    task: JoinHandle<()>,
}

impl Handle {
    pub fn start(assignment: Assignment, mailbox: Mailbox, carry_out: CarryOut) -> Self {
        let (sender, commands) = mpsc::unbounded_channel();
        let mut presenter = Presenter {
            commands,
            mailbox,
            carry_out,
            unsent: Vec::new(),
            meanwhile: VecDeque::new(),
            is_waiting: false,
            is_over: false,
            failure: None,
        };
        let runtime = tokio::runtime::Handle::current();
        let work = async move || {
            // The panic hook reports a crash.
            if AssertUnwindSafe(carry_out(assignment, &mut presenter))
                .catch_unwind()
                .await
                .is_err()
            {
                presenter.tell(Message::WatchEnded(None)).await;
            }
        };
        // A thread of its own, since `app` reads files and asks git between its batches.
        Self {
            commands: sender,
            task: tokio::task::spawn_blocking(move || runtime.block_on(work())),
        }
    }

    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Waits until its guests are gone.
    pub async fn finish(self) -> Result<()> {
        drop(self.commands);
        self.task.await.context("the batch crashed, which is a bug")
    }
}

/// That thread's end of the line.
pub struct Presenter {
    commands: mpsc::UnboundedReceiver<Command>,
    mailbox: Mailbox,
    carry_out: CarryOut,
    /// News that was heard where nothing could be awaited.
    unsent: Vec<Message>,
    meanwhile: VecDeque<Assignment>,
    /// A watch is between two rounds.
    is_waiting: bool,
    /// The watch is to end, whatever else is being done.
    is_over: bool,
    /// Why the present round could not go on.
    failure: Option<Problem>,
}

impl Presenter {
    /// Once a newer request has taken its place, it says no more.
    pub async fn tell(&mut self, message: Message) {
        self.unsent.push(message);
        self.flush().await;
    }

    async fn flush(&mut self) {
        for message in self.unsent.drain(..).filter(|_| !self.commands.is_closed()) {
            self.mailbox.send(message).await;
        }
    }

    /// The next order. With the screen gone, it is to stop.
    async fn order(&mut self) -> Option<Order> {
        let order = match self.commands.recv().await {
            Some(Command::Meanwhile(assignment)) => {
                self.meanwhile.push_back(*assignment);
                return None;
            }
            Some(Command::Order(order)) => order,
            None => Order::StopWatching,
        };
        self.is_over |= order == Order::StopWatching;
        Some(order)
    }

    /// Whether the user lets a planned batch start.
    async fn is_approved(&mut self, batch: &Batch) -> bool {
        let (name, testbed, notes, skipped) = (
            batch.name().to_owned(),
            batch.testbed(),
            batch.notes.clone(),
            batch.skipped.clone(),
        );
        let (is_replay, runs, ceiling) = (batch.is_replay(), batch.runs(), batch.ceiling());
        let beacon = name_of(testbed.build.to_string().as_ref());
        self.tell(Message::Planned(Plan {
            name,
            testbed: testbed.to_string(),
            beacon,
            is_replay,
            runs,
            ceiling,
            notes,
            skipped,
        }))
        .await;
        loop {
            match self.order().await {
                Some(Order::Start) => return true,
                Some(Order::CancelAll | Order::StopWatching) => return false,
                Some(Order::Cancel(_)) | None => {}
            }
        }
    }

    /// `None` if the user cancelled all of it.
    async fn relay(
        &mut self,
        Running {
            mut events,
            control,
        }: Running,
        mut ended: Ended,
    ) -> Result<Option<Ended>> {
        let mut is_cancelled = false;
        loop {
            let event = tokio::select! {
                event = events.recv() => event,
                order = self.order(), if !is_cancelled => {
                    match order {
                        Some(Order::Cancel(job)) => control.cancel(job),
                        Some(Order::CancelAll | Order::StopWatching) => {
                            is_cancelled = true;
                            control.cancel_all();
                        }
                        Some(Order::Start) | None => {}
                    }
                    continue;
                }
            };
            let event = event.unwrap_or(RunEvent::Ended {
                problem: Some(Problem::new("the batch crashed, which is a bug")),
            });
            let ending = if let RunEvent::Ended { problem } = &event {
                Some(problem.clone())
            } else {
                None
            };
            match &event {
                RunEvent::Finished { run, .. } => ended.runs.push((**run).clone()),
                RunEvent::Skipped { skipped, .. } => ended.skipped.push(skipped.clone()),
                _ => {}
            }
            self.tell(Message::Run(event)).await;
            if let Some(problem) = ending {
                return problem.map_or(Ok((!is_cancelled).then_some(ended)), Err);
            }
        }
    }
}

impl Viewer for Presenter {
    fn progress(&self) -> Progress {
        self.mailbox.progress(Message::Preparing)
    }

    async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.flush().await;
        let mut work = pin!(work);
        while !self.is_over {
            if let Some(assignment) = self.meanwhile.pop_front_if(|_| self.is_waiting) {
                self.is_waiting = false;
                (self.carry_out)(assignment, self).await;
                self.is_waiting = true;
                continue;
            }
            tokio::select! {
                done = &mut work => return Some(done),
                order = self.order() => if order == Some(Order::CancelAll) && !self.is_waiting { break },
            }
        }
        None
    }

    async fn watch(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Option<Ended>> {
        let Some(batch) = self.unless_stopped(plan).await.transpose()? else {
            return Ok(None);
        };
        if !self.is_approved(&batch).await {
            return Ok(None);
        }
        let ended = Ended {
            runs: Vec::new(),
            skipped: batch.skipped.clone(),
            gauges: batch.testbed().gauges.clone(),
        };
        self.relay(batch.start(), ended).await
    }
}

impl Audience for Presenter {
    fn hear(&mut self, news: News) {
        self.is_waiting = matches!(news, News::Waiting);
        let line = |text| Message::Preparing(Update::Line { text });
        match news {
            News::Round { number, saved } => {
                self.unsent.push(Message::Began(Some(Task::Round(number))));
                self.unsent
                    .extend(saved.into_iter().map(|file| line(format!("saved {file}"))));
            }
            News::Chose(reason) => self.unsent.push(line(reason)),
            News::Results { ended, changes, .. } => {
                let conclusion = Conclusion {
                    changes: Some(changes),
                    ..conclusion(&ended)
                };
                self.unsent.push(Message::Concluded(conclusion.into()));
            }
            News::Superseded => self.failure = None,
            News::Failed(problem) => self.failure = Some(problem),
            News::Waiting => self.unsent.push(Message::Done(self.failure.take())),
        }
    }
}
