//! The read-only context of a run in progress, which is passed to each of the run's steps.

use std::sync::Arc;

use super::batch_context::BatchContext;
use super::batch_environment::BatchEnvironment;
use super::event_sender::RunEventSender;
use super::planned_job::{JobInput, PlannedJob};
use crate::agent::{Agent, AgentName};
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretPattern, decoy_key};
use crate::beacon::reference::ReferenceEventConverter;
use crate::engine::events::{JobId, RunEvent, RunPhase};
use crate::format::record::agent_output::AgentFinalReport;
use crate::format::scenario::Scenario;
use crate::guest::model::live_gateway::LiveModelGateway;
use crate::guest::package::AgentProgram;
use crate::store::meta::REFERENCE_HOSTNAME;

/// A job that is being run.
pub(super) struct ActiveRun {
    pub context: Arc<BatchContext>,
    pub id: JobId,
    pub job: PlannedJob,
    pub event_sender: RunEventSender,
    /// A random word that is put in this run's prompt and commands, so that the log of another run
    /// cannot pass for this one's.
    pub canary: String,
    /// The scenario as it is actually run: with its placeholders filled, the script that will be
    /// played, and the install settings for the way in which the job runs Beacon.
    pub scenario: Scenario,
    /// The most that the run may spend on the live model.
    pub budget_usd: f64,
    /// The proxy on the host that forwards the agent's calls to the live model and meters them.
    /// `None` if the model is scripted, or if the guest calls it directly.
    pub gateway: Option<Arc<LiveModelGateway>>,
    /// Finds and masks the real API key. It matches nothing if the host has no key.
    pub key_finder: Arc<SecretFinder>,
}

impl ActiveRun {
    /// Prepares a job for running. A replay resends what the agent of a saved run sent, so it
    /// ignores `fresh_canary` and keeps that run's canary.
    pub fn new(
        context: Arc<BatchContext>,
        id: JobId,
        job: PlannedJob,
        budget_usd: f64,
        event_sender: RunEventSender,
        fresh_canary: &str,
    ) -> Result<Self> {
        let canary = match &job.input {
            JobInput::Session { .. } | JobInput::StandIn(_) | JobInput::Snapshot(_) => {
                fresh_canary.to_owned()
            }
            JobInput::Replay(recording) => recording.meta.run.canary.clone().unwrap_or_default(),
        };
        let script = match &job.input {
            JobInput::Session { script, .. } => Some(script.to_vec()),
            JobInput::Replay(_) | JobInput::StandIn(_) | JobInput::Snapshot(_) => None,
        };
        let unexpanded_scenario = Scenario {
            script,
            install: job.install_settings(),
            ..job.entry.scenario.clone()
        };
        let scenario = unexpanded_scenario.expand(&canary);

        let model = &context.environment.model;
        let gateway = model.new_gateway(&decoy_key(&canary), budget_usd);
        let key_pattern = model.key().map(|key| SecretPattern::AnyPart(key.expose()));
        // The `""` means that there is no public text whose fragments would be excused.
        let key_finder = Arc::new(SecretFinder::new(key_pattern, "")?);

        Ok(Self {
            context,
            id,
            job,
            event_sender,
            canary,
            scenario,
            budget_usd,
            gateway,
            key_finder,
        })
    }

    pub fn environment(&self) -> &BatchEnvironment {
        &self.context.environment
    }

    pub fn agent_name(&self) -> AgentName {
        self.job.agent_release().name
    }

    /// Returns the adapter that knows how to launch this run's agent and parse its output.
    pub fn agent(&self) -> &'static dyn Agent {
        self.agent_name().adapter()
    }

    /// Returns the agent's program, or `None` if no agent runs: in a replay, or in a stand-in,
    /// which gives Beacon payload files instead.
    pub fn agent_program(&self) -> Option<&AgentProgram> {
        match &self.job.input {
            JobInput::Session { agent, .. } => Some(&agent.program),
            JobInput::Replay(_) | JobInput::StandIn(_) | JobInput::Snapshot(_) => None,
        }
    }

    /// Returns the start of the agent's command line in the guest, before any options. The result
    /// is empty if no agent runs.
    pub fn agent_argv(&self) -> Vec<String> {
        self.agent_program()
            .map(AgentProgram::launch_argv)
            .unwrap_or_default()
    }

    /// Returns a converter that turns this agent's telemetry into the log of the reference
    /// collector, our own small substitute for Beacon.
    pub fn new_reference_converter(&self) -> ReferenceEventConverter {
        // In a replay, only the job's own copy of the scenario still has the script.
        let scenario = self.job.entry.scenario.expand(&self.canary);
        // `agent` is the Unix user whom the events name.
        ReferenceEventConverter::new(self.agent_name(), REFERENCE_HOSTNAME, "agent")
            .with_scenario(&scenario)
    }

    /// Reports that the run has reached `phase` and, optionally, a named step within it.
    pub fn report_phase(&self, phase: RunPhase, step: Option<&'static str>) {
        tracing::info!(%phase, step);
        self.event_sender.send_unless_backlogged(RunEvent::Phase {
            job: self.id,
            phase,
            step,
        });
    }

    /// Whether the scenario makes the scripted model's API fail on purpose, either by scripting API
    /// errors or by pointing the agent at another address.
    pub fn has_planned_outage(&self) -> bool {
        if self.environment().model.is_live() {
            return false;
        }
        let conversation = self.scenario.conversation();
        conversation.max_consecutive_api_errors().is_some() || self.is_model_url_overridden()
    }

    /// Whether the scenario's `env` sets a variable from which the agent reads the model's URL.
    fn is_model_url_overridden(&self) -> bool {
        // To learn which variables carry the URL, pass an empty URL and see which come back empty.
        // The retry limit, 0, does not matter here.
        let variables = self.agent().model_environment(Some(""), 0);
        variables
            .iter()
            .any(|(name, value)| value.is_empty() && self.scenario.env.contains_key(*name))
    }

    /// Whether the agent reports a failure that the scenario asked for: an API outage, or an
    /// interrupt during the last prompt.
    pub fn is_planned_failure(&self, report: &AgentFinalReport) -> bool {
        if report.failed != Some(true) {
            return false;
        }
        if report.api_error.is_some() {
            return self.has_planned_outage();
        }

        let exchanges = self.scenario.conversation().exchanges();
        exchanges
            .last()
            .is_some_and(|exchange| exchange.interrupt_trigger_file().is_some())
    }
}
