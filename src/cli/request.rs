//! Carries out a request to the engine on the console: shows its progress, and turns signals into
//! a stop.

use std::process::ExitCode;

use super::batch_progress::{BatchProgressDisplay, BatchProgressFormat};
use super::console::{print_error, print_note};
use super::plan::announce_plan;
use super::progress_bars::PreparationDisplay;
use super::signals::{InterruptSignal, SignalListener};
use crate::base::error::Result;
use crate::engine::events::{EngineEvent, FinishedBatch, RequestOutcome, RunEvent};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::engine::{self, EngineRequest};

/// A request, with the settings that the flags and the config file give it.
pub struct ConsoleRequest {
    pub request: EngineRequest,
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    /// How the progress of the request's batches is printed.
    pub format: BatchProgressFormat,
}

/// The signal that stopped a request, if any, which decides the exit code.
#[derive(Clone, Copy)]
pub struct RequestExit {
    signal: Option<InterruptSignal>,
}

impl ConsoleRequest {
    pub fn new(request: EngineRequest, environment: RunEnvironment, options: BatchOptions) -> Self {
        Self {
            request,
            environment,
            options,
            format: BatchProgressFormat::Text,
        }
    }

    /// Like [`Self::run_with`], for a request whose events need no special handling.
    pub async fn run(self) -> Result<(RequestOutcome, RequestExit)> {
        self.run_with(|_| {}).await
    }

    /// Runs the request to its end. Events that only one command knows how to show, such as the
    /// rounds of a watch, go to `on_event`.
    ///
    /// The first signal stops the request, which then removes its guests (the runs' disposable
    /// machines). A second signal gives up on waiting for that. `rules` and `explore` are the
    /// exception: their batches are not displayed, so they may have guests at any time and are
    /// always waited for.
    pub async fn run_with(
        self,
        mut on_event: impl FnMut(EngineEvent),
    ) -> Result<(RequestOutcome, RequestExit)> {
        let mut signals = SignalListener::listen()?;
        let runs_hidden_batches = matches!(
            self.request,
            EngineRequest::Rules { .. } | EngineRequest::Explore(_)
        );
        let mut running = engine::start(self.request, self.environment, self.options);
        let mut preparation = PreparationDisplay::default();
        let mut batch_display: Option<BatchProgressDisplay> = None;
        let mut exit = RequestExit { signal: None };

        let result = loop {
            let event = match signals.run_unless_interrupted(running.next_event()).await {
                Ok(event) => event,
                Err(signal) => {
                    let is_repeated = exit.signal.is_some();
                    match &batch_display {
                        Some(_) if is_repeated => running.control.abandon(),
                        Some(display) => display.show_interruption(),
                        // No batch is running, so there are no guests to wait for. The engine may
                        // be stuck in a call that cannot be stopped.
                        None if is_repeated && !runs_hidden_batches => {
                            break Ok(RequestOutcome::Stopped);
                        }
                        None => {}
                    }
                    running.control.stop();
                    exit.signal.get_or_insert(signal);
                    continue;
                }
            };
            match event {
                EngineEvent::Note(text) => print_note(&text),
                EngineEvent::Planned(plan) => announce_plan(&plan),
                EngineEvent::Preparing(update) => preparation.show(update),
                EngineEvent::BatchPlanned { plan, approval } => {
                    preparation.clear();
                    // The user agreed to the batch by typing the command, so it is approved unless
                    // a signal has arrived.
                    if exit.signal.is_none() {
                        batch_display = Some(BatchProgressDisplay::start(&plan, self.format));
                        approval.grant();
                    }
                }
                EngineEvent::Run(event) => {
                    if let Some(display) = &mut batch_display {
                        display.show(&event);
                    }
                    if matches!(event, RunEvent::Ended { .. }) {
                        batch_display = None;
                    }
                }
                EngineEvent::Watch(_) | EngineEvent::Exploring(_) => on_event(event),
                EngineEvent::Finished(result) => break result,
            }
        };

        match result {
            Ok(outcome) => Ok((outcome, exit)),
            // The error is printed here and not returned, so that the exit code is the signal's.
            Err(error) if exit.signal.is_some() => {
                print_error(&error);
                Ok((RequestOutcome::Stopped, exit))
            }
            Err(error) => Err(error),
        }
    }
}

impl RequestExit {
    /// Returns the exit code for a request that has no result.
    pub fn without_result(self) -> ExitCode {
        self.with_result(ExitCode::FAILURE)
    }

    /// Returns the exit code for a result. A request that was stopped never exits 0.
    pub fn with_result(self, result_code: ExitCode) -> ExitCode {
        self.signal.map_or(result_code, ExitCode::from)
    }

    /// Like [`Self::with_result`], for a result that is simply a success or a failure.
    pub fn with_success(self, is_success: bool) -> ExitCode {
        if is_success {
            self.with_result(ExitCode::SUCCESS)
        } else {
            self.with_result(ExitCode::FAILURE)
        }
    }

    /// Returns the exit code for a batch's report. A batch that may have left a guest fails.
    pub fn with_batch(self, batch: &FinishedBatch, report_code: ExitCode) -> ExitCode {
        if batch.cleanup_error.is_some() {
            self.without_result()
        } else {
            self.with_result(report_code)
        }
    }
}
