//! What every step of one run knows.

use std::sync::Arc;

use super::events::{EventSender, JobId, Phase, RunEvent};
use super::plan::{Common, Job, Task};
use crate::agent::{Agent, AgentName};
use crate::base::problem::Result;
use crate::base::secret::{Finder, Sought, decoy_key};
use crate::format::record::output::Ending;
use crate::format::scenario::Scenario;
use crate::guest::model::live::Gateway;
use crate::guest::package::Program;
use crate::store::meta::ModelKind;

/// One job that is being run.
pub(super) struct Run {
    pub common: Arc<Common>,
    pub id: JobId,
    pub job: Job,
    pub event_sender: EventSender,
    pub canary: String,
    /// With its placeholders filled, the script that will be played, and the install of its path.
    pub scenario: Scenario,
    pub budget: f64,
    pub gateway: Option<Arc<Gateway>>,
    /// Finds the real key, where there is one.
    pub key: Arc<Finder>,
}

impl Run {
    /// A replay keeps the canary of its recording, and a session takes the fresh one.
    pub fn new(
        common: Arc<Common>,
        id: JobId,
        job: Job,
        budget: f64,
        event_sender: EventSender,
        fresh_canary: &str,
    ) -> Result<Self> {
        let (canary, script) = match &job.task {
            Task::Session { script, .. } => (fresh_canary.to_owned(), Some(script.to_vec())),
            Task::StandIn(_) => (fresh_canary.to_owned(), None),
            Task::Replay(recording) => {
                (recording.meta.run.canary.clone().unwrap_or_default(), None)
            }
        };
        Ok(Self {
            scenario: Scenario {
                script,
                install: job.install(),
                ..job.entry.scenario.clone()
            }
            .expand(&canary),
            gateway: common.testbed.model.gateway(&decoy_key(&canary), budget),
            key: Finder::new(
                common
                    .testbed
                    .model
                    .key()
                    .map(|key| Sought::AnyPart(key.expose())),
                "",
            )?
            .into(),
            common,
            id,
            job,
            event_sender,
            canary,
            budget,
        })
    }

    pub fn agent_name(&self) -> AgentName {
        self.job.release().name
    }

    pub fn agent(&self) -> &'static dyn Agent {
        self.agent_name().get()
    }

    /// `None` where no agent runs.
    pub fn program(&self) -> Option<&Program> {
        if let Task::Session { agent, .. } = &self.job.task {
            Some(&agent.program)
        } else {
            None
        }
    }

    pub fn phase(&self, phase: Phase, step: Option<&'static str>) {
        tracing::info!(%phase, step);
        self.event_sender.offer(RunEvent::Phase {
            job: self.id,
            phase,
            step,
        });
    }

    /// Whether the scenario makes the model's API fail: by its script, or by pointing the agent at another.
    pub fn has_planned_outage(&self) -> bool {
        let redirects = |(name, _): &(&str, String)| self.scenario.env.contains_key(*name);
        let ours = self.agent().model_environment(Some(""), 0);
        let is_redirected = ours
            .iter()
            .filter(|(_, value)| value.is_empty())
            .any(redirects);
        self.common.testbed.model.kind() == ModelKind::Scripted
            && (self.scenario.conversation().longest_outage().is_some() || is_redirected)
    }

    /// Whether a session failed because its last prompt met an outage or an interrupt that the scenario asked for.
    pub fn ends_badly_on_purpose(&self, ending: &Ending) -> bool {
        let is_interrupted = self
            .scenario
            .conversation()
            .exchanges()
            .last()
            .is_some_and(|last| last.interrupt_when().is_some());
        ending.failed == Some(true)
            && if ending.api_error.is_some() {
                self.has_planned_outage()
            } else {
                is_interrupted
            }
    }
}
