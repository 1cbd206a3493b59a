//! Showing one batch after another on the console, until a signal comes.

use std::process::ExitCode;

use super::live::{self, Results};
use super::signals::{Interrupted, Signals};
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::engine::jobs::launch::{Ended, Viewer};
use crate::engine::runner::Batch;

/// The terminal, and the signals that come from it.
pub struct Console {
    signals: Signals,
    interrupted: Option<Interrupted>,
}

impl Console {
    pub fn new() -> Result<Self> {
        Ok(Self {
            signals: Signals::listen()?,
            interrupted: None,
        })
    }

    /// Plans a batch and runs it.
    pub async fn run(
        &mut self,
        plan: impl Future<Output = Result<Batch>>,
        as_json_lines: bool,
    ) -> Result<Option<Results>> {
        let Some(batch) = self.unless_stopped(plan).await.transpose()? else {
            return Ok(None);
        };
        let results = live::watch(batch, as_json_lines, &mut self.signals).await;
        self.interrupted = results.interrupted;
        Ok(Some(results))
    }

    pub fn is_stopped(&self) -> bool {
        self.interrupted.is_some()
    }

    /// Of a command that did not reach its end.
    pub fn exit_code(&self) -> ExitCode {
        self.interrupted.map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

impl Viewer for Console {
    fn progress(&self) -> Progress {
        live::preparation()
    }

    async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.signals
            .unless_interrupted(work)
            .await
            .map_err(|signal| self.interrupted = Some(signal))
            .ok()
    }

    async fn watch(&mut self, plan: impl Future<Output = Result<Batch>>) -> Result<Option<Ended>> {
        match self.run(plan, false).await? {
            None
            | Some(Results {
                interrupted: Some(_),
                ..
            }) => Ok(None),
            Some(Results {
                may_leave_guests: true,
                ..
            }) => Err(Problem::new("a guest may be left").fix("see `beacon-sandbox sandboxes`")),
            Some(Results { ended, .. }) => Ok(Some(ended)),
        }
    }
}
