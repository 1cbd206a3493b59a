//! The dashboard's main loop. It waits for input, a signal or a message from background work,
//! passes that to `update` (which changes the state), performs the effects that `update` returns,
//! and draws a frame when one is due. It also hands the terminal to an external command (the user's
//! editor, or a shell command), and takes it back.

use std::time::Duration;

use crossterm::event::{Event, MouseEventKind};
use jiff::Timestamp;
use rustix::process::{Pid, Signal};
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
use crate::base::error::Result;
use crate::base::output::clear_signal_flag;

/// The time between frames while a spinner or a clock is on the screen.
const ANIMATION_INTERVAL: Duration = Duration::from_millis(100);
/// The shortest time between frames that background messages cause. Input is drawn at once.
const MIN_FRAME_INTERVAL: Duration = Duration::from_millis(33);
/// How many background messages are handled before the loop looks for input again.
const MAX_MESSAGES_PER_TURN: usize = MESSAGE_QUEUE_CAPACITY / 16;

/// The main loop, which owns the terminal for as long as it runs.
pub struct DashboardEventLoop<'a> {
    state: &'a mut DashboardState,
    workers: &'a mut BackgroundWorkers,
    terminal: DashboardTerminal,
    signals: DashboardSignalListener,
    /// The source of keys and clicks. It is `None` while another program has the terminal, and
    /// after the terminal has been closed.
    input_reader: Option<TerminalEventReader>,
    /// The editor or shell command that has the terminal, if one does.
    external_process: Option<RunningExternalCommand>,
    last_frame_at: Instant,
    /// When the next frame is due, or `None` if the screen is up to date and nothing is animated.
    next_frame_at: Option<Instant>,
    /// The exit that `update` has asked for, if it has.
    requested_exit: Option<DashboardExit>,
    /// Whether the next SIGCONT is the one that ends our own Ctrl-Z. That one is ignored, because
    /// [`Self::suspend`] takes the terminal back before the signal is handled.
    is_expecting_sigcont: bool,
}

/// An external command with the process that runs it.
struct RunningExternalCommand {
    command: ExternalCommand,
    child: Child,
}

impl RunningExternalCommand {
    fn send_sigterm(&self) {
        if let Some(id) = self.child.id()
            && let Ok(raw_pid) = id.try_into()
            && let Some(pid) = Pid::from_raw(raw_pid)
        {
            // The process may have ended by itself in the meantime.
            let _ = rustix::process::kill_process(pid, Signal::TERM);
        }
    }
}

impl<'a> DashboardEventLoop<'a> {
    /// Takes over the terminal, and starts listening for input and signals.
    pub fn new(
        state: &'a mut DashboardState,
        workers: &'a mut BackgroundWorkers,
    ) -> std::io::Result<Self> {
        let signals = DashboardSignalListener::listen()?;
        let mut terminal = DashboardTerminal::new()?;
        terminal.acquire()?;
        Ok(Self {
            state,
            workers,
            terminal,
            signals,
            input_reader: Some(TerminalEventReader::start()),
            external_process: None,
            last_frame_at: Instant::now(),
            next_frame_at: None,
            requested_exit: None,
            is_expecting_sigcont: false,
        })
    }

    /// Runs until `update` asks to exit, and then restores the terminal. `run_to_open` names a
    /// saved run or batch to show first.
    pub async fn run(
        mut self,
        mut messages: mpsc::Receiver<DashboardMessage>,
        run_to_open: Option<String>,
    ) -> DashboardExit {
        let effects = initial_effects(self.state, run_to_open);
        self.draw_frame().await;
        self.perform_effects(effects).await;

        let mut received = Vec::new();
        loop {
            // Only a forced exit leaves while an external command still has the terminal.
            if let Some(exit) = self.requested_exit
                && (self.external_process.is_none() || exit.forced)
            {
                self.release_terminal().await;
                return exit;
            }
            if self.next_frame_at.is_some_and(|due| due <= Instant::now()) {
                self.draw_frame().await;
            }

            tokio::select! {
                biased;
                signal = self.signals.next() => self.on_signal(signal).await,
                event = await_if_some(
                    self.input_reader.as_mut().map(TerminalEventReader::next)
                ) => {
                    self.on_terminal_event(event).await;
                }
                status = await_if_some(
                    self.external_process.as_mut().map(|process| process.child.wait())
                ) => {
                    if let Some(RunningExternalCommand { command, .. }) =
                        self.external_process.take()
                    {
                        let result = command.check_exit_status(status);
                        self.finish_external_command(command, result).await;
                    }
                }
                // Receiving no message means that the channel has closed.
                1.. = messages.recv_many(&mut received, MAX_MESSAGES_PER_TURN) => {
                    for message in received.drain(..) {
                        self.dispatch(message).await;
                    }
                }
                () = await_if_some(self.next_frame_at.map(tokio::time::sleep_until)) => {}
            }
        }
    }

    /// Handles a key, a paste, a click or a resize. `None` means that the terminal has been closed.
    async fn on_terminal_event(&mut self, event: Option<Event>) {
        match event {
            Some(Event::Key(key)) => {
                // This lets tests cause a panic, and check what it leaves behind.
                #[cfg(debug_assertions)]
                assert!(
                    std::env::var("BEACON_SANDBOX_PANIC_ON") != Ok(key.code.to_string()),
                    "asked to panic"
                );
                self.dispatch(DashboardMessage::Key(key)).await;
            }
            Some(Event::Paste(text)) => self.dispatch(DashboardMessage::Paste(text)).await,
            Some(Event::Mouse(mouse)) => {
                // Moving the pointer changes nothing, and must not cost a frame.
                if matches!(mouse.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)) {
                    return;
                }
                self.dispatch(DashboardMessage::Mouse(mouse)).await;
            }
            // Any other event, such as a resize, only needs a new frame.
            Some(_) => {}
            None => self.on_terminal_closed().await,
        }
        self.next_frame_at = Some(Instant::now());
    }

    async fn on_signal(&mut self, signal: DashboardSignal) {
        match signal {
            // These are meant for the external command. Clearing the flag keeps them from
            // interrupting our own later writes to the terminal.
            DashboardSignal::Interrupt(_) | DashboardSignal::Continue
                if self.external_process.is_some() =>
            {
                clear_signal_flag();
            }
            DashboardSignal::Continue if self.is_expecting_sigcont => {
                self.is_expecting_sigcont = false;
            }
            DashboardSignal::Continue => {
                // Another process stopped this one. The shell has had the terminal since then, so
                // it must be set up again.
                self.terminal.release();
                self.acquire_terminal().await;
            }
            DashboardSignal::Interrupt(exit_code) | DashboardSignal::Terminate(exit_code) => {
                if let Some(process) = &self.external_process {
                    process.send_sigterm();
                }
                self.dispatch(DashboardMessage::Terminate(exit_code)).await;
            }
        }
    }

    /// Applies a message to the state, schedules a frame, and performs the resulting effects.
    async fn dispatch(&mut self, message: DashboardMessage) {
        update(self.state, DashboardMessage::ClockTick(Timestamp::now()));
        let effects = update(self.state, message);

        let frame_at = self.last_frame_at + MIN_FRAME_INTERVAL;
        if self.next_frame_at.is_none_or(|due| frame_at < due) {
            self.next_frame_at = Some(frame_at);
        }

        if !effects.is_empty() {
            // An effect can dispatch another message, and async recursion needs a box.
            Box::pin(self.perform_effects(effects)).await;
        }
    }

    async fn perform_effects(&mut self, effects: Vec<DashboardEffect>) {
        for effect in effects {
            match effect {
                DashboardEffect::StartWork(work) => self.workers.start_work(work, self.state),
                DashboardEffect::Exit(exit) => self.requested_exit = Some(exit),
                // The remaining effects need the terminal, and are skipped without it.
                _ if !self.has_terminal() => {}
                DashboardEffect::CopyToClipboard(text) => {
                    let _ = self.terminal.copy_to_clipboard(&text);
                }
                DashboardEffect::Repaint => self.acquire_terminal().await,
                DashboardEffect::Suspend => self.suspend().await,
                DashboardEffect::RunExternalCommand(command) => {
                    self.start_external_command(command).await;
                }
            }
        }
    }

    /// Gives the terminal to the shell and stops the process. Returns once it has been resumed.
    async fn suspend(&mut self) {
        self.release_terminal().await;
        self.is_expecting_sigcont = true;
        suspend_until_resumed();
        self.acquire_terminal().await;
    }

    async fn start_external_command(&mut self, command: ExternalCommand) {
        self.release_terminal().await;
        match command.spawn() {
            Ok(child) => self.external_process = Some(RunningExternalCommand { command, child }),
            Err(error) => self.finish_external_command(command, Err(error)).await,
        }
    }

    /// Takes the terminal back from an external command, and reports how the command ended.
    async fn finish_external_command(&mut self, command: ExternalCommand, result: Result<()>) {
        self.acquire_terminal().await;
        self.dispatch(DashboardMessage::ExternalCommandEnded(command, result))
            .await;
    }

    fn has_terminal(&self) -> bool {
        self.input_reader.is_some()
    }

    /// Stops reading input, and restores the terminal to its normal mode.
    async fn release_terminal(&mut self) {
        if let Some(reader) = self.input_reader.take() {
            reader.stop().await;
        }
        self.terminal.release();
    }

    /// Sets the terminal up for the dashboard again, resumes reading input and schedules a frame.
    async fn acquire_terminal(&mut self) {
        if self.terminal.acquire().is_err() {
            self.on_terminal_closed().await;
            return;
        }
        self.input_reader
            .get_or_insert_with(TerminalEventReader::start);
        self.next_frame_at = Some(Instant::now());
    }

    /// Treats a terminal that can no longer be used like a SIGHUP.
    async fn on_terminal_closed(&mut self) {
        self.input_reader = None;
        self.dispatch(DashboardMessage::Terminate(DashboardExit::SIGHUP_CODE))
            .await;
    }

    /// Draws the state if the dashboard has the terminal, and schedules the next animation frame.
    async fn draw_frame(&mut self) {
        update(self.state, DashboardMessage::ClockTick(Timestamp::now()));
        let result = if self.has_terminal() {
            self.terminal.draw(self.state.mouse_enabled, |frame| {
                draw_dashboard(self.state, frame)
            })
        } else {
            Ok(())
        };

        self.last_frame_at = Instant::now();
        let needs_animation = self.has_terminal() && self.state.is_animated();
        self.next_frame_at = needs_animation.then(|| self.last_frame_at + ANIMATION_INTERVAL);

        if result.is_err() {
            self.on_terminal_closed().await;
        }
    }
}

/// Awaits `future`, or never completes if there is none. This disables a branch of `select!`.
async fn await_if_some<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}
