//! Showing one batch after another on the console, until a signal comes.

use std::process::ExitCode;

use super::live_progress::{self, ConsoleBatchResult};
use super::signals::{InterruptSignal, SignalListener};
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::engine::jobs::launch::{BatchFrontend, FinishedBatch};
use crate::engine::runner::PlannedBatch;

/// The terminal, and the signals that come from it.
pub struct ConsoleFrontend {
    signals: SignalListener,
    interrupted: Option<InterruptSignal>,
}

impl ConsoleFrontend {
    pub fn new() -> Result<Self> {
        Ok(Self {
            signals: SignalListener::listen()?,
            interrupted: None,
        })
    }

    /// Plans a batch and runs it.
    pub async fn plan_and_run(
        &mut self,
        plan: impl Future<Output = Result<PlannedBatch>>,
        as_json_lines: bool,
    ) -> Result<Option<ConsoleBatchResult>> {
        let Some(batch) = self.run_unless_stopped(plan).await.transpose()? else {
            return Ok(None);
        };
        let results =
            live_progress::run_with_progress(batch, as_json_lines, &mut self.signals).await;
        self.interrupted = results.interrupted_by;
        Ok(Some(results))
    }

    pub fn is_stopped(&self) -> bool {
        self.interrupted.is_some()
    }

    /// Of a command that did not reach its end.
    pub fn stopped_exit_code(&self) -> ExitCode {
        self.interrupted.map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

impl BatchFrontend for ConsoleFrontend {
    fn progress(&self) -> ProgressReporter {
        live_progress::preparation_progress()
    }

    async fn run_unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.signals
            .run_unless_interrupted(work)
            .await
            .map_err(|signal| self.interrupted = Some(signal))
            .ok()
    }

    async fn run_batch(
        &mut self,
        plan: impl Future<Output = Result<PlannedBatch>>,
    ) -> Result<Option<FinishedBatch>> {
        match self.plan_and_run(plan, false).await? {
            None
            | Some(ConsoleBatchResult {
                interrupted_by: Some(_),
                ..
            }) => Ok(None),
            Some(ConsoleBatchResult {
                may_leave_guests: true,
                ..
            }) => {
                Err(UserError::new("a guest may be left")
                    .with_fix("see `beacon-sandbox sandboxes`"))
            }
            Some(ConsoleBatchResult { batch: ended, .. }) => Ok(Some(ended)),
        }
    }
}
