//! Ctrl-C, SIGTERM and SIGHUP, so that a command can tidy up before it ends.

use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::base::problem::{Context, Result};

/// The exit code that a shell gives for the signal.
#[derive(Clone, Copy, Debug)]
pub struct Interrupted(u8);

impl From<Interrupted> for ExitCode {
    fn from(signal: Interrupted) -> Self {
        Self::from(signal.0)
    }
}

/// The three signals that end a command.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn listen() -> Result<Self> {
        crate::base::output::yield_to_signals().context("cannot listen for signals")?;
        let listen = |kind| signal(kind).context("cannot listen for signals");
        Ok(Self([
            listen(SignalKind::hangup())?,
            listen(SignalKind::interrupt())?,
            listen(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) -> Interrupted {
        let [hangup, interrupt, terminate] = &mut self.0;
        Interrupted(tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        })
    }

    /// Cancels the token at a signal, and lets `work` tidy up. A second signal does not hurry it.
    pub async fn cancelling<T>(
        &mut self,
        token: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> (T, Option<Interrupted>) {
        let mut work = std::pin::pin!(work);
        match self.unless_interrupted(&mut work).await {
            Ok(done) => (done, None),
            Err(signal) => {
                token.cancel();
                (work.await, Some(signal))
            }
        }
    }

    /// Drops `work` at a signal, which stops the children that it started.
    pub async fn unless_interrupted<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, Interrupted> {
        tokio::select! {
            biased;
            signal = self.next() => Err(signal),
            done = work => Ok(done),
        }
    }
}
