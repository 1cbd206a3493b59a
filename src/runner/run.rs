//! What every step of one run knows.

use std::sync::Arc;

use super::events::{JobId, Outlet, Phase, RunEvent};
use super::plan::{Common, Job, Task};
use crate::agent::{Agent, AgentName};
use crate::model::live::Gateway;
use crate::problem::Result;
use crate::scenario::{Scenario, WORKDIR};
use crate::secret::{Finder, Sought, decoy_key};

/// One job that is being run.
pub(super) struct Run {
    pub common: Arc<Common>,
    pub id: JobId,
    pub job: Job,
    pub outlet: Outlet,
    pub canary: String,
    /// With its placeholders filled, and the script that will be played.
    pub scenario: Scenario,
    pub budget: f64,
    pub gateway: Option<Arc<Gateway>>,
    /// Finds the real key, where there is one.
    pub key: Finder,
}

impl Run {
    /// A replay keeps the canary of its recording, and a session takes the fresh one.
    pub fn new(
        common: Arc<Common>,
        id: JobId,
        job: Job,
        budget: f64,
        outlet: Outlet,
        fresh_canary: &str,
    ) -> Result<Self> {
        let (canary, script) = match &job.task {
            Task::Session { script, .. } => (fresh_canary.to_owned(), Some(script.to_vec())),
            Task::Replay(recording) => (recording.meta.run.canary.clone().unwrap_or_default(), None),
        };
        Ok(Self {
            scenario: Scenario { script, ..job.entry.scenario.clone() }.expand(&canary),
            gateway: common.rig.model.gateway(&decoy_key(&canary), budget),
            key: Finder::new(common.rig.model.key().map(|key| Sought::AnyPart(key.expose())), "")?,
            common,
            id,
            job,
            outlet,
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

    pub fn phase(&self, phase: Phase, step: Option<&'static str>) {
        tracing::info!(%phase, step);
        self.outlet.offer(RunEvent::Phase { job: self.id, phase, step });
    }

    /// The directory in which the agent starts.
    pub fn session_folder(&self) -> String {
        std::path::Path::new(WORKDIR).join(self.scenario.cwd.as_deref().unwrap_or(".")).to_string_lossy().into_owned()
    }
}
