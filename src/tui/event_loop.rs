//! The loop: waits for something to happen, updates the state, performs the effects, and draws.

use std::time::Duration;

use crossterm::event::{Event, MouseEventKind};
use jiff::Timestamp;
use rustix::process::{Pid, Signal as Posix};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::effects::{BackgroundWorkers, MESSAGE_QUEUE_CAPACITY};
use super::input::{
    DashboardSignal, DashboardSignalListener, TerminalEventReader, suspend_until_resumed,
};
use super::message::{DashboardEffect, DashboardExit, DashboardMessage, ExternalCommand};
use super::state::DashboardState;
use super::terminal::DashboardTerminal;
use super::update::{initial_effects, update};
use super::view::draw_dashboard;

/// How often spinners and clocks move.
const TICK: Duration = Duration::from_millis(100);
/// A key is drawn at once, but news no more often than this.
const FRAME: Duration = Duration::from_millis(33);

/// Owns the terminal, and runs the loop.
pub struct DashboardEventLoop<'a> {
    state: &'a mut DashboardState,
    workers: &'a mut BackgroundWorkers,
    terminal: DashboardTerminal,
    signals: DashboardSignalListener,
    /// `None` while the terminal is someone else's, or gone.
    keys: Option<TerminalEventReader>,
    external: Option<(ExternalCommand, Child)>,
    drawn: Instant,
    /// When the next frame is due. `None` means that nothing will change by itself.
    due: Option<Instant>,
    exit: Option<DashboardExit>,
    /// The next SIGCONT ends a stop of our own, after which we already have the terminal again.
    stopped_ourselves: bool,
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}

impl<'a> DashboardEventLoop<'a> {
    pub fn new(
        state: &'a mut DashboardState,
        workers: &'a mut BackgroundWorkers,
    ) -> std::io::Result<Self> {
        let (signals, mut terminal) = (
            DashboardSignalListener::listen()?,
            DashboardTerminal::new()?,
        );
        terminal.acquire()?;
        let (keys, drawn) = (Some(TerminalEventReader::start()), Instant::now());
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
        mut messages: mpsc::Receiver<DashboardMessage>,
        open: Option<String>,
    ) -> DashboardExit {
        let effects = initial_effects(self.state, open);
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
                event = or_never(self.keys.as_mut().map(TerminalEventReader::next)) => self.on_event(event).await,
                status = or_never(self.external.as_mut().map(|(_, child)| child.wait())) => {
                    if let Some((external, _)) = self.external.take() {
                        self.come_back(external.check_exit_status(status), external).await;
                    }
                }
                1.. = messages.recv_many(&mut news, MESSAGE_QUEUE_CAPACITY / 16) => {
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
                self.send(DashboardMessage::Key(key)).await;
            }
            Some(Event::Paste(text)) => self.send(DashboardMessage::Paste(text)).await,
            // A bare move of the pointer changes nothing, and must not cost a frame.
            Some(Event::Mouse(mouse))
                if matches!(mouse.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)) =>
            {
                return;
            }
            Some(Event::Mouse(mouse)) => self.send(DashboardMessage::Mouse(mouse)).await,
            Some(_) => {}
            None => self.hang_up().await,
        }
        self.due = Some(Instant::now());
    }

    async fn on_signal(&mut self, signal: DashboardSignal) {
        match (signal, &self.external) {
            (DashboardSignal::Interrupt(_) | DashboardSignal::Continue, Some(_)) => {
                crate::base::output::clear_signal_flag()
            }
            (DashboardSignal::Continue, None) if self.stopped_ourselves => {
                self.stopped_ourselves = false
            }
            (DashboardSignal::Continue, None) => {
                // After a stop that we did not ask for, the shell has had the terminal.
                self.terminal.release();
                self.take_back().await;
            }
            (DashboardSignal::Interrupt(code) | DashboardSignal::Terminate(code), external) => {
                let child = external
                    .as_ref()
                    .and_then(|(_, child)| Pid::from_raw(child.id()?.try_into().ok()?));
                let _ = child.map(|child| rustix::process::kill_process(child, Posix::TERM));
                self.send(DashboardMessage::Terminate(code)).await;
            }
        }
    }

    async fn send(&mut self, message: DashboardMessage) {
        update(self.state, DashboardMessage::ClockTick(Timestamp::now()));
        let effects = update(self.state, message);
        let next = self.drawn + FRAME;
        self.due = Some(self.due.map_or(next, |due| due.min(next)));
        if !effects.is_empty() {
            Box::pin(self.perform(effects)).await;
        }
    }

    async fn perform(&mut self, effects: Vec<DashboardEffect>) {
        for effect in effects {
            match effect {
                DashboardEffect::StartWork(work) => self.workers.start_work(work, self.state),
                DashboardEffect::Exit(exit) => self.exit = Some(exit),
                _ if self.keys.is_none() => {}
                DashboardEffect::CopyToClipboard(text) => {
                    drop(self.terminal.copy_to_clipboard(&text))
                }
                DashboardEffect::Repaint => self.take_back().await,
                DashboardEffect::Suspend => {
                    self.give_away().await;
                    self.stopped_ourselves = true;
                    suspend_until_resumed();
                    self.take_back().await;
                }
                DashboardEffect::RunExternalCommand(external) => {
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
        if self.terminal.acquire().is_err() {
            return self.hang_up().await;
        }
        self.keys.get_or_insert_with(TerminalEventReader::start);
        self.due = Some(Instant::now());
    }

    async fn come_back(
        &mut self,
        result: crate::base::error::Result<()>,
        external: ExternalCommand,
    ) {
        self.take_back().await;
        self.send(DashboardMessage::ExternalCommandEnded(external, result))
            .await;
    }

    async fn hang_up(&mut self) {
        self.keys = None;
        self.send(DashboardMessage::Terminate(DashboardExit::SIGHUP_CODE))
            .await;
    }

    async fn draw(&mut self) {
        update(self.state, DashboardMessage::ClockTick(Timestamp::now()));
        let ours = self.keys.is_some();
        let failed = ours
            && self
                .terminal
                .draw(self.state.mouse_enabled, |frame| {
                    draw_dashboard(self.state, frame)
                })
                .is_err();
        self.drawn = Instant::now();
        self.due = (ours && self.state.is_animated()).then(|| self.drawn + TICK);
        if failed {
            self.hang_up().await;
        }
    }
}
