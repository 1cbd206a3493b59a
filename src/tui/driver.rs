//! The loop: waits for something to happen, updates the state, performs the effects, and draws.

use std::time::Duration;

use crossterm::event::{Event, MouseEventKind};
use jiff::Timestamp;
use rustix::process::{Pid, Signal as Posix};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::effects::{BACKLOG, Workers};
use super::input::{Keys, Signal, Signals, stop_until_resumed};
use super::message::{Effect, Exit, ExternalCommand, Message};
use super::state::State;
use super::terminal::Terminal;
use super::update::{begin, update};
use super::view::view;

/// How often spinners and clocks move.
const TICK: Duration = Duration::from_millis(100);
/// A key is drawn at once, but news no more often than this.
const FRAME: Duration = Duration::from_millis(33);

/// Owns the terminal, and runs the loop.
pub struct Driver<'a> {
    state: &'a mut State,
    workers: &'a mut Workers,
    terminal: Terminal,
    signals: Signals,
    /// `None` while the terminal is someone else's, or gone.
    keys: Option<Keys>,
    external: Option<(ExternalCommand, Child)>,
    drawn: Instant,
    /// When the next frame is due. `None` means that nothing will change by itself.
    due: Option<Instant>,
    exit: Option<Exit>,
    /// The next SIGCONT ends a stop of our own, after which we already have the terminal again.
    stopped_ourselves: bool,
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}

impl<'a> Driver<'a> {
    pub fn new(state: &'a mut State, workers: &'a mut Workers) -> std::io::Result<Self> {
        let (signals, mut terminal) = (Signals::listen()?, Terminal::new()?);
        terminal.take()?;
        let (keys, drawn) = (Some(Keys::start()), Instant::now());
        Ok(Self {
            state,
            workers,
            terminal,
            signals,
            keys,
            external: None,
            drawn,
            due: None,
            exit: None,
            stopped_ourselves: false,
        })
    }

    pub async fn run(
        mut self,
        mut messages: mpsc::Receiver<Message>,
        open: Option<String>,
    ) -> Exit {
        let effects = begin(self.state, open);
        self.draw().await;
        self.perform(effects).await;
        let mut news = Vec::new();
        loop {
            if let Some(exit) = self
                .exit
                .filter(|exit| self.external.is_none() || exit.forced)
            {
                self.give_away().await;
                return exit;
            }
            if self.due.is_some_and(|due| due <= Instant::now()) {
                self.draw().await;
            }
            tokio::select! {
                biased;
                signal = self.signals.next() => self.on_signal(signal).await,
                event = or_never(self.keys.as_mut().map(Keys::next)) => self.on_event(event).await,
                status = or_never(self.external.as_mut().map(|(_, child)| child.wait())) => {
                    if let Some((external, _)) = self.external.take() {
                        self.come_back(external.outcome(status), external).await;
                    }
                }
                1.. = messages.recv_many(&mut news, BACKLOG / 16) => {
                    for message in news.drain(..) {
                        self.send(message).await;
                    }
                }
                () = or_never(self.due.map(tokio::time::sleep_until)) => {}
            }
        }
    }

    async fn on_event(&mut self, event: Option<Event>) {
        match event {
            Some(Event::Key(key)) => {
                // The tests of what a bug leaves behind need a bug.
                #[cfg(debug_assertions)]
                assert!(
                    std::env::var("BEACON_SANDBOX_PANIC_ON") != Ok(key.code.to_string()),
                    "asked to panic"
                );
                self.send(Message::Key(key)).await;
            }
            Some(Event::Paste(text)) => self.send(Message::Paste(text)).await,
            // A bare move of the pointer changes nothing, and must not cost a frame.
            Some(Event::Mouse(mouse))
                if matches!(mouse.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)) =>
            {
                return;
            }
            Some(Event::Mouse(mouse)) => self.send(Message::Mouse(mouse)).await,
            Some(_) => {}
            None => self.hang_up().await,
        }
        self.due = Some(Instant::now());
    }

    async fn on_signal(&mut self, signal: Signal) {
        match (signal, &self.external) {
            (Signal::Interrupt(_) | Signal::Continue, Some(_)) => {
                crate::base::output::forget_signals()
            }
            (Signal::Continue, None) if self.stopped_ourselves => self.stopped_ourselves = false,
            (Signal::Continue, None) => {
                // After a stop that we did not ask for, the shell has had the terminal.
                self.terminal.release();
                self.take_back().await;
            }
            (Signal::Interrupt(code) | Signal::Terminate(code), external) => {
                let child = external
                    .as_ref()
                    .and_then(|(_, child)| Pid::from_raw(child.id()?.try_into().ok()?));
                let _ = child.map(|child| rustix::process::kill_process(child, Posix::TERM));
                self.send(Message::Terminate(code)).await;
            }
        }
    }

    async fn send(&mut self, message: Message) {
        update(self.state, Message::Clock(Timestamp::now()));
        let effects = update(self.state, message);
        let next = self.drawn + FRAME;
        self.due = Some(self.due.map_or(next, |due| due.min(next)));
        if !effects.is_empty() {
            Box::pin(self.perform(effects)).await;
        }
    }

    async fn perform(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Work(work) => self.workers.perform(work, self.state),
                Effect::Exit(exit) => self.exit = Some(exit),
                _ if self.keys.is_none() => {}
                Effect::Copy(text) => drop(self.terminal.copy(&text)),
                Effect::Repaint => self.take_back().await,
                Effect::Suspend => {
                    self.give_away().await;
                    self.stopped_ourselves = true;
                    stop_until_resumed();
                    self.take_back().await;
                }
                Effect::HandOver(external) => {
                    self.give_away().await;
                    match external.spawn() {
                        Ok(child) => self.external = Some((external, child)),
                        Err(problem) => self.come_back(Err(problem), external).await,
                    }
                }
            }
        }
    }

    async fn give_away(&mut self) {
        if let Some(keys) = self.keys.take() {
            keys.stop().await;
        }
        self.terminal.release();
    }

    async fn take_back(&mut self) {
        if self.terminal.take().is_err() {
            return self.hang_up().await;
        }
        self.keys.get_or_insert_with(Keys::start);
        self.due = Some(Instant::now());
    }

    async fn come_back(
        &mut self,
        result: crate::base::problem::Result<()>,
        external: ExternalCommand,
    ) {
        self.take_back().await;
        self.send(Message::CameBack(external, result)).await;
    }

    async fn hang_up(&mut self) {
        self.keys = None;
        self.send(Message::Terminate(Exit::HUNG_UP)).await;
    }

    async fn draw(&mut self) {
        update(self.state, Message::Clock(Timestamp::now()));
        let ours = self.keys.is_some();
        let failed = ours
            && self
                .terminal
                .draw(self.state.mouse, |frame| view(self.state, frame))
                .is_err();
        self.drawn = Instant::now();
        self.due = (ours && self.state.is_animated()).then(|| self.drawn + TICK);
        if failed {
            self.hang_up().await;
        }
    }
}
