//! The task that acts out the rules' fixtures, or explores.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::DashboardSender;
use crate::base::cache::run_blocking;
use crate::base::error::{ErrorContext, Result};
use crate::engine::jobs::explore::{self, ExplorePlan, ExploreProgress};
use crate::engine::jobs::launch::BatchLauncher;
use crate::engine::jobs::rules;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::tui::message::DashboardMessage;

/// The hold on that task.
pub struct GeneratedSessionsHandle {
    cancel: CancellationToken,
    task: JoinHandle<()>,
}

impl GeneratedSessionsHandle {
    pub fn request_stop(&self) {
        self.cancel.cancel();
    }

    /// Waits until its guests are gone.
    pub async fn stop_and_wait(self) -> Result<()> {
        self.request_stop();
        self.task
            .await
            .context("the sessions crashed, which is a bug")
    }
}

async fn launcher(environment: RunEnvironment, options: BatchOptions) -> Result<BatchLauncher> {
    let RunEnvironment {
        choices,
        directories: places,
        ..
    } = environment.clone();
    let suite = run_blocking(move || environment.load_suite()).await?;
    suite.require_valid_gaps_and_mappings()?;
    Ok(BatchLauncher {
        directories: places,
        choices,
        standards: suite.gaps_and_mappings,
        options,
    })
}

/// Explores by the plan, or without one acts out the fixtures.
pub fn start(
    plan: Option<ExplorePlan>,
    environment: RunEnvironment,
    options: BatchOptions,
    mailbox: DashboardSender,
) -> GeneratedSessionsHandle {
    let cancel = CancellationToken::new();
    let launcher = launcher(
        environment,
        BatchOptions {
            cancel: cancel.clone(),
            ..options
        },
    );
    let task = tokio::spawn(async move {
        let last = match plan {
            Some(plan) => {
                let tell = |log: &ExploreProgress| {
                    drop(
                        mailbox
                            .0
                            .try_send(DashboardMessage::ExplorationProgress(log.clone())),
                    )
                };
                let progress = mailbox.progress_reporter(DashboardMessage::ExplorationPreparing);
                DashboardMessage::ExplorationFinished(
                    async { explore::explore(launcher.await?, plan, &progress, tell).await }.await,
                )
            }
            None => {
                let progress = mailbox.progress_reporter(DashboardMessage::RuleFixturesProgress);
                DashboardMessage::RuleFixturesFinished(
                    async { rules::run_rule_fixtures(launcher.await?, &[], &progress).await }.await,
                )
            }
        };
        mailbox.send(last).await;
    });
    GeneratedSessionsHandle { cancel, task }
}
