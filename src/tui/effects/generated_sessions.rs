//! Runs the two requests that generate their own agent sessions instead of reading scenarios, and
//! passes their progress to the dashboard as messages.
//!
//! `rules` has an agent act out the test fixtures of Beacon's threat rules (its detection rules).
//! `explore` runs random sessions in search of failures.

use tokio::task::JoinHandle;

use super::DashboardSender;
use crate::base::error::{ErrorContext, Result};
use crate::engine::events::{EngineEvent, ExploreProgress, RequestOutcome};
use crate::engine::jobs::control::RequestControl;
use crate::engine::jobs::request::ExplorePlan;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::engine::{self, EngineRequest, RunningRequest};
use crate::tui::message::DashboardMessage;

/// Controls a `rules` or `explore` request that is in progress.
pub struct GeneratedSessionsHandle {
    control: RequestControl,
    forwarding_task: JoinHandle<()>,
}

impl GeneratedSessionsHandle {
    pub fn request_stop(&self) {
        self.control.stop();
    }

    /// Stops the request, and waits until its guests (the sessions' disposable machines) are gone.
    pub async fn stop_and_wait(self) -> Result<()> {
        self.request_stop();
        self.forwarding_task
            .await
            .unexpected("the sessions crashed, which is a bug")
    }
}

/// Starts checking the fixtures of all threat rules.
pub fn start_rules(
    environment: RunEnvironment,
    options: BatchOptions,
    sender: DashboardSender,
) -> GeneratedSessionsHandle {
    // An empty list of ids means all rules.
    let request = EngineRequest::Rules {
        rule_ids: Vec::new(),
    };
    forward_events(
        engine::start(request, environment, options),
        rules_message,
        sender,
    )
}

pub fn start_exploring(
    plan: ExplorePlan,
    environment: RunEnvironment,
    options: BatchOptions,
    sender: DashboardSender,
) -> GeneratedSessionsHandle {
    let request = EngineRequest::Explore(plan);
    forward_events(
        engine::start(request, environment, options),
        explore_message,
        sender,
    )
}

/// Spawns a task that sends the request's events to the dashboard until the request has finished.
/// An event for which `to_message` returns `None` is skipped.
fn forward_events(
    mut running: RunningRequest,
    to_message: fn(EngineEvent) -> Option<DashboardMessage>,
    sender: DashboardSender,
) -> GeneratedSessionsHandle {
    let control = running.control.clone();
    let forwarding_task = tokio::spawn(async move {
        loop {
            let event = running.next_event().await;
            let is_last_event = matches!(event, EngineEvent::Finished(_));
            if let Some(message) = to_message(event) {
                sender.send(message).await;
            }
            if is_last_event {
                break;
            }
        }
    });
    GeneratedSessionsHandle {
        control,
        forwarding_task,
    }
}

fn rules_message(event: EngineEvent) -> Option<DashboardMessage> {
    match event {
        EngineEvent::Preparing(update) => Some(DashboardMessage::RuleFixturesProgress(update)),
        EngineEvent::Finished(result) => {
            let report = result.map(|outcome| match outcome {
                RequestOutcome::RulesChecked(report) => Some(report),
                _ => None,
            });
            Some(DashboardMessage::RuleFixturesFinished(report))
        }
        _ => None,
    }
}

fn explore_message(event: EngineEvent) -> Option<DashboardMessage> {
    match event {
        EngineEvent::Preparing(update) => Some(DashboardMessage::ExplorationPreparing(update)),
        EngineEvent::Exploring(progress) => Some(DashboardMessage::ExplorationProgress(progress)),
        EngineEvent::Finished(result) => {
            let progress = result.map(|outcome| match outcome {
                RequestOutcome::Explored(progress) => progress,
                // The user stopped the request before it had anything to report.
                _ => ExploreProgress {
                    was_stopped: true,
                    ..ExploreProgress::default()
                },
            });
            Some(DashboardMessage::ExplorationFinished(progress))
        }
        _ => None,
    }
}
