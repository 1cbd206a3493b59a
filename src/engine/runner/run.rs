//! What every step of one run knows.

use std::sync::Arc;

use super::event_sender::RunEventSender;
use super::plan::{BatchContext, JobInput, PlannedJob};
use crate::agent::{Agent, AgentName};
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern, decoy_key};
use crate::engine::events::{JobId, RunEvent, RunPhase};
use crate::format::record::agent_output::AgentFinalReport;
use crate::format::scenario::Scenario;
use crate::guest::model::live_gateway::LiveModelGateway;
use crate::guest::package::AgentProgram;
use crate::store::meta::ModelKind;

/// One job that is being run.
pub(super) struct ActiveRun {
    pub context: Arc<BatchContext>,
    pub id: JobId,
    pub job: PlannedJob,
    pub event_sender: RunEventSender,
    pub canary: String,
    /// With its placeholders filled, the script that will be played, and the install of its path.
    pub scenario: Scenario,
    pub budget_usd: f64,
    pub gateway: Option<Arc<LiveModelGateway>>,
    /// Finds the real key, where there is one.
    pub key_finder: Arc<SecretFinder>,
}

impl ActiveRun {
    /// A replay keeps the canary of its recording, and a session takes the fresh one.
    pub fn new(
        common: Arc<BatchContext>,
        id: JobId,
        job: PlannedJob,
        budget: f64,
        event_sender: RunEventSender,
        fresh_canary: &str,
    ) -> Result<Self> {
        let (canary, script) = match &job.task {
            JobInput::Session { script, .. } => (fresh_canary.to_owned(), Some(script.to_vec())),
            JobInput::StandIn(_) => (fresh_canary.to_owned(), None),
            JobInput::Replay(recording) => {
                (recording.meta.run.canary.clone().unwrap_or_default(), None)
            }
        };
        Ok(Self {
            scenario: Scenario {
                script,
                install: job.install_plan(),
                ..job.entry.scenario.clone()
            }
            .expand(&canary),
            gateway: common
                .testbed
                .model
                .new_gateway(&decoy_key(&canary), budget),
            key_finder: SecretFinder::new(
                common
                    .testbed
                    .model
                    .key()
                    .map(|key| SecretPattern::AnyPart(key.expose())),
                "",
            )?
            .into(),
            context: common,
            id,
            job,
            event_sender,
            canary,
            budget_usd: budget,
        })
    }

    pub fn agent_name(&self) -> AgentName {
        self.job.agent_release().name
    }

    pub fn agent(&self) -> &'static dyn Agent {
        self.agent_name().adapter()
    }

    /// `None` where no agent runs.
    pub fn agent_program(&self) -> Option<&AgentProgram> {
        if let JobInput::Session { agent, .. } = &self.job.task {
            Some(&agent.program)
        } else {
            None
        }
    }

    pub fn report_phase(&self, phase: RunPhase, step: Option<&'static str>) {
        tracing::info!(%phase, step);
        self.event_sender.send_unless_backlogged(RunEvent::Phase {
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
        self.context.testbed.model.kind() == ModelKind::Scripted
            && (self
                .scenario
                .conversation()
                .max_consecutive_api_errors()
                .is_some()
                || is_redirected)
    }

    /// Whether a session failed because its last prompt met an outage or an interrupt that the scenario asked for.
    pub fn is_planned_failure(&self, ending: &AgentFinalReport) -> bool {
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
