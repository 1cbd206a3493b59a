//! What attends Beacon in a guest: the console for its commands, and the destinations that it forwards to.

use super::events::Phase;
use super::observations::Observations;
use super::plan::Task;
use super::run::Run;
use crate::base::problem::Result;
use crate::beacon::console::Console;
use crate::beacon::forwarding::Forwarding;
use crate::beacon::install::Installation;
use crate::beacon::{Fault, written};
use crate::format::scenario::Install;
use crate::guest::provider::{Guest, Needs, User};
use crate::guest::tap::destinations::Destinations;
use crate::store;
use crate::store::meta::{Meta, Observed};

/// One run's console and destinations.
pub struct BeaconServices<'a> {
    run: &'a Run,
    pub console: Console<'a>,
    pub forwarding: Forwarding<'a>,
    destinations: Destinations,
}

impl<'a> BeaconServices<'a> {
    /// A replay has no steps and no outage.
    pub async fn start(run: &'a Run, guest: &'a Guest) -> Result<Self> {
        let (scenario, is_session) = (&run.scenario, matches!(run.job.task, Task::Session { .. }));
        let forward = if run.common.testbed.build.binaries().is_some() {
            scenario.forward.as_slice()
        } else {
            &[]
        };
        let is_about_beacon =
            is_session && (scenario.operations().next().is_some() || !forward.is_empty());
        Ok(Self {
            run,
            console: Console::new(
                guest,
                run.agent_name(),
                scenario.install.as_ref(),
                is_about_beacon,
            ),
            forwarding: Forwarding {
                destinations: forward,
                canary: &run.canary,
            },
            destinations: Destinations::serve(
                guest,
                forward,
                if is_session {
                    scenario.forward_outage
                } else {
                    0
                },
            )
            .await?,
        })
    }

    pub async fn install(
        &'a self,
        plan: &'a Install,
        harness: Option<&'a str>,
        meta: &mut Meta,
    ) -> Result<Installation<'a>, Fault> {
        let installation = Installation::new(&self.console, plan, harness, self.forwarding);
        installation
            .install(meta, |step| self.run.phase(Phase::Install, Some(step)))
            .await
    }

    /// A forced flush would drop what waits to be sent again.
    pub async fn await_retries(&self) {
        self.destinations.await_retries().await;
    }

    /// Call it as soon as the log is final, so that both records end at the same moment.
    pub fn keep_forwarded(&self, seen: &mut Observations) {
        seen.meta.tap.destinations = self
            .forwarding
            .destinations
            .iter()
            .map(ToString::to_string)
            .collect();
        seen.add_records(store::FORWARDED, &self.destinations.requests());
    }

    /// Only where there is a secret to search them for.
    pub async fn keep_files(&self, log: &str, seen: &mut Observations) -> Result<()> {
        if self.run.scenario.never_logged.is_empty() && self.forwarding.destinations.is_empty() {
            return Ok(());
        }
        let reader = if self.run.job.needs() == Needs::Agent {
            User::Agent
        } else {
            User::Root
        };
        let files = written::collect(self.console.guest, reader, log).await?;
        seen.files
            .extend((!files.is_empty()).then_some((store::WRITTEN, files)));
        seen.meta.guest.files_fetched = Observed::Yes;
        Ok(())
    }

    pub fn finish(self, seen: &mut Observations) {
        let record = self.console.finish();
        seen.add_records(store::COMMANDS, &record.runs);
        seen.meta.conduct.hung.extend(record.hung);
    }
}
