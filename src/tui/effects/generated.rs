//! The task that acts out the rules' fixtures, or explores.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Mailbox;
use crate::base::cache::blocking;
use crate::base::problem::{Context, Result};
use crate::engine::doctor::Environment;
use crate::engine::jobs::explore::{self, Log, Plan};
use crate::engine::jobs::launch::Launcher;
use crate::engine::jobs::rules;
use crate::engine::runner::Options;
use crate::tui::message::Message;

/// The hold on that task.
pub struct Handle {
    cancel: CancellationToken,
    task: JoinHandle<()>,
}

impl Handle {
    pub fn stop(&self) {
        self.cancel.cancel();
    }

    /// Waits until its guests are gone.
    pub async fn finish(self) -> Result<()> {
        self.stop();
        self.task
            .await
            .context("the sessions crashed, which is a bug")
    }
}

async fn launcher(environment: Environment, options: Options) -> Result<Launcher> {
    let Environment {
        choices, places, ..
    } = environment.clone();
    let suite = blocking(move || environment.load_suite()).await?;
    suite.require_standards()?;
    Ok(Launcher {
        places,
        choices,
        standards: suite.standards,
        options,
    })
}

/// Explores by the plan, or without one acts out the fixtures.
pub fn start(
    plan: Option<Plan>,
    environment: Environment,
    options: Options,
    mailbox: Mailbox,
) -> Handle {
    let cancel = CancellationToken::new();
    let launcher = launcher(
        environment,
        Options {
            cancel: cancel.clone(),
            ..options
        },
    );
    let task = tokio::spawn(async move {
        let last = match plan {
            Some(plan) => {
                let tell = |log: &Log| drop(mailbox.0.try_send(Message::Exploring(log.clone())));
                let progress = mailbox.progress(Message::PreparingToExplore);
                Message::Explored(
                    async { explore::explore(launcher.await?, plan, &progress, tell).await }.await,
                )
            }
            None => {
                let progress = mailbox.progress(Message::ActingOut);
                Message::ActedOut(
                    async { rules::act_out(launcher.await?, &[], &progress).await }.await,
                )
            }
        };
        mailbox.send(last).await;
    });
    Handle { cancel, task }
}
