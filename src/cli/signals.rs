//! Ctrl-C, SIGTERM and SIGHUP, so that a command can tidy up before it ends.

use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::base::error::{ErrorContext, Result};

/// The exit code that a shell gives for the signal.
#[derive(Clone, Copy, Debug)]
pub struct InterruptSignal(u8);

impl From<InterruptSignal> for ExitCode {
    fn from(signal: InterruptSignal) -> Self {
        Self::from(signal.0)
    }
}

/// The three signals that end a command.
pub struct SignalListener([Signal; 3]);

impl SignalListener {
    pub fn listen() -> Result<Self> {
        crate::base::output::make_writes_interruptible().context("cannot listen for signals")?;
        let listen = |kind| signal(kind).context("cannot listen for signals");
        Ok(Self([
            listen(SignalKind::hangup())?,
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) -> InterruptSignal {
        let [hangup, interrupt, terminate] = &mut self.0;
        InterruptSignal(tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        })
    }

    /// Drops `work` at a signal, which stops the children that it started.
    pub async fn run_unless_interrupted<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, InterruptSignal> {
        tokio::select! {
            biased;
            signal = self.next() => Err(signal),
            done = work => Ok(done),
        }
    }
}
