//! Tells which runs of different batches are the same test, so that a batch can be cut down to the
//! runs that are still needed.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::PlannedBatch;
use super::planned_job::{JobInput, PlannedJob};
use crate::agent::AgentRelease;
use crate::format::record::CollectionMode;
use crate::store::meta::RunMeta;

/// What a run gives to Beacon, whichever build that is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunIdentity {
    Session {
        scenario: String,
        agent: AgentRelease,
        mode: CollectionMode,
    },
    /// A replay of the saved run with this name.
    Replay(String),
}

impl RunIdentity {
    pub fn of_run(meta: &RunMeta) -> Self {
        match &meta.run.replay_of {
            Some(name) => Self::Replay(name.clone()),
            None => Self::Session {
                scenario: meta.run.scenario.clone().unwrap_or_default(),
                agent: meta.agent_release(),
                mode: meta.collection_mode(),
            },
        }
    }

    pub fn is_snapshot(&self) -> bool {
        matches!(self, Self::Session { agent, .. } if agent.is_snapshot())
    }

    fn of_job(job: &PlannedJob) -> Self {
        match &job.input {
            JobInput::Replay(recording) => Self::Replay(recording.name.clone()),
            JobInput::Session { .. } | JobInput::StandIn(_) | JobInput::Snapshot(_) => {
                Self::Session {
                    scenario: job.entry.scenario.id.clone(),
                    agent: job.agent_release(),
                    mode: job.mode,
                }
            }
        }
    }
}

impl std::fmt::Display for RunIdentity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Session {
                scenario,
                agent,
                mode,
            } => write!(formatter, "{scenario} {} {mode}", agent.label()),
            Self::Replay(name) => formatter.write_str(name),
        }
    }
}

impl PlannedBatch {
    pub fn run_identities(&self) -> BTreeSet<RunIdentity> {
        self.jobs.iter().map(RunIdentity::of_job).collect()
    }

    /// Makes each run as many times as `counts` says, and leaves out those that it lacks.
    pub fn set_run_counts(&mut self, counts: &BTreeMap<RunIdentity, usize>) {
        let mut remaining_counts = counts.clone();
        for job in std::mem::take(&mut self.jobs) {
            let count = remaining_counts
                .remove(&RunIdentity::of_job(&job))
                .unwrap_or(0);
            self.jobs.extend(std::iter::repeat_n(job, count));
        }
    }
}
