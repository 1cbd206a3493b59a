//! Catches Ctrl-C, SIGTERM and SIGHUP, so that a command can clean up before it exits.

use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::base::error::{ErrorContext, Result};
use crate::base::output::make_writes_interruptible;

/// A signal that asks the command to stop.
#[derive(Clone, Copy, Debug)]
pub enum InterruptSignal {
    /// SIGHUP, which is sent when the terminal closes.
    Hangup,
    /// SIGINT, which Ctrl-C sends.
    Interrupt,
    /// SIGTERM.
    Terminate,
}

impl From<InterruptSignal> for ExitCode {
    /// Returns the exit code that shells use for a signal, which is 128 plus the signal's number.
    fn from(signal: InterruptSignal) -> Self {
        Self::from(match signal {
            InterruptSignal::Hangup => 129,
            InterruptSignal::Interrupt => 130,
            InterruptSignal::Terminate => 143,
        })
    }
}

/// Receives the signals that ask a command to stop.
pub struct SignalListener {
    hangup: Signal,
    interrupt: Signal,
    terminate: Signal,
}

impl SignalListener {
    /// Starts listening. From then on, these signals no longer end the process by themselves. It
    /// also moves writes to stdout and stderr to background threads, so that a blocked write cannot
    /// hold up a signal.
    pub fn listen() -> Result<Self> {
        const ERROR_CONTEXT: &str = "cannot listen for signals";
        make_writes_interruptible().context(ERROR_CONTEXT)?;
        Ok(Self {
            hangup: signal(SignalKind::hangup()).context(ERROR_CONTEXT)?,
            interrupt: signal(SignalKind::interrupt()).context(ERROR_CONTEXT)?,
            terminate: signal(SignalKind::terminate()).context(ERROR_CONTEXT)?,
        })
    }

    /// Returns the output of `work`, or the signal if one arrives first. A signal drops `work`,
    /// which stops any child processes that it started.
    pub async fn run_unless_interrupted<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, InterruptSignal> {
        tokio::select! {
            biased;
            signal = self.wait_for_signal() => Err(signal),
            output = work => Ok(output),
        }
    }

    async fn wait_for_signal(&mut self) -> InterruptSignal {
        tokio::select! {
            _ = self.hangup.recv() => InterruptSignal::Hangup,
            _ = self.interrupt.recv() => InterruptSignal::Interrupt,
            _ = self.terminate.recv() => InterruptSignal::Terminate,
        }
    }
}
