//! Describes a job, which is one planned run in a batch: its scenario, its collection mode, and
//! what supplies Beacon's input.
//!
//! A collection mode is a way of running Beacon: under `beacon ci exec`, or installed for a user or
//! for the system.

use std::sync::Arc;

use super::cached_agent::CachedAgent;
use super::recording::ReplayRecording;
use crate::agent::AgentRelease;
use crate::base::error::UserError;
use crate::beacon::build::BuildUnderTest;
use crate::beacon::install;
use crate::format::record::CollectionMode;
use crate::format::scenario::snapshot::SnapshotScope;
use crate::format::scenario::{
    InstallSettings, OperationAccount, Scenario, ScenarioEntry, ScenarioPlatform, ScriptAction,
    ScriptCall, ScriptStep, StandInSettings,
};
use crate::guest::provider::GuestRequirement;
use crate::store::SkippedScenario;

// Rough timings for `PlannedJob::estimated_seconds`. They decide the order of jobs, and how
// `--partition` shares them out.
const AGENT_START_SECONDS: u64 = 2;
const INSTALL_SECONDS: u64 = 6;
/// The rollback probe checks that a failed second install leaves one working collector.
const ROLLBACK_PROBE_SECONDS: u64 = 10;
const SECONDS_PER_REFUSED_FORWARD: u64 = 6;
const SNAPSHOT_SECONDS: u64 = 15;
const OPERATIONS_PER_SECOND: u64 = 2;
const TOOL_CALLS_PER_SECOND: u64 = 40;

/// The source of the telemetry and hook calls that Beacon receives in a run.
#[derive(Clone)]
pub(super) enum JobInput {
    /// A real agent, which runs in the guest.
    Session {
        agent: CachedAgent,
        /// The script that the scripted model and the simulated user play.
        script: Arc<[ScriptStep]>,
    },
    /// What the agent of an earlier run sent.
    Replay(Arc<ReplayRecording>),
    /// Payload files that take the place of an agent that cannot run in a guest.
    StandIn(StandInSettings),
    /// The cases of a snapshot.
    Snapshot(Arc<SnapshotScope>),
}

impl JobInput {
    /// Returns the input of a scenario in which no agent runs, or `None` for any other.
    pub fn without_agent(scenario: &Scenario) -> Option<Self> {
        match &scenario.snapshot {
            Some(scope) => Some(Self::Snapshot(Arc::new(scope.clone()))),
            None => scenario.stand_in.clone().map(Self::StandIn),
        }
    }
}

/// One run that a batch will make.
#[derive(Clone)]
pub(super) struct PlannedJob {
    /// The scenario as it was loaded, with its placeholders unfilled.
    pub entry: Arc<ScenarioEntry>,
    pub input: JobInput,
    pub mode: CollectionMode,
    /// How many more times the job may be queued again after an inconclusive verdict.
    pub retries_left: u8,
    /// The name of the inconclusive run that this one replaces. `None` for a first attempt.
    pub retry_of: Option<String>,
    /// The build that is installed first and then upgraded, if the scenario has `upgrade_from`.
    pub earlier_build: Option<Arc<BuildUnderTest>>,
}

impl PlannedJob {
    /// Returns how Beacon is installed for this job, or `None` if it is not installed.
    pub fn install_settings(&self) -> Option<InstallSettings> {
        match self.input {
            JobInput::Session { .. } => self.entry.scenario.install_for_mode(self.mode),
            JobInput::Snapshot(_) => None,
            // A replay or a stand-in installs Beacon only to receive its input. The scenario's own
            // install settings, and the tests of the install that they ask for, are left out.
            JobInput::Replay(_) | JobInput::StandIn(_) => {
                // An empty scenario yields the minimal install for the mode.
                Scenario::default().install_for_mode(self.mode)
            }
        }
    }

    /// Returns what the job's guest must offer, such as root or systemd.
    pub fn guest_requirement(&self) -> GuestRequirement {
        guest_requirement_for(&self.entry.scenario, self.install_settings().as_ref())
    }

    /// Returns the agent that the job runs, replays or stands in for.
    pub fn agent_release(&self) -> AgentRelease {
        match &self.input {
            JobInput::Session { agent, .. } => AgentRelease {
                name: agent.program.agent,
                version: Some(agent.program.version.to_string()),
                stand_in_harness: None,
            },
            JobInput::StandIn(_) | JobInput::Snapshot(_) => AgentRelease {
                stand_in_harness: self.entry.scenario.agent_substitute().map(str::to_owned),
                ..AgentRelease::default()
            },
            JobInput::Replay(recording) => recording.meta.agent_release(),
        }
    }

    /// Returns roughly how long the job takes, so that slow jobs can be started first.
    pub fn estimated_seconds(&self) -> u64 {
        let scenario = &self.entry.scenario;
        if scenario.snapshot.is_some() {
            return SNAPSHOT_SECONDS;
        }
        let calls = scenario.calls();
        let call_count: u64 = calls
            .iter()
            .map(|call| u64::from(call.repeat.unwrap_or(1)))
            .sum();

        let mut seconds = call_count / TOOL_CALLS_PER_SECOND;
        if scenario.has_agent() {
            seconds += scenario.conversation().process_count() as u64 * AGENT_START_SECONDS;
        }
        seconds += scenario.operations().count() as u64 / OPERATIONS_PER_SECOND;
        // `forward_outage` is the number of requests that each forwarding destination, such as a
        // mock Splunk, refuses before it accepts any. Beacon waits before each retry.
        seconds += u64::from(scenario.forward_outage) * SECONDS_PER_REFUSED_FORWARD;
        if let Some(install) = self.install_settings() {
            seconds += INSTALL_SECONDS;
            if install.verify_rollback_on_failed_reinstall {
                seconds += ROLLBACK_PROBE_SECONDS;
            }
        }
        for call in calls {
            seconds = seconds.saturating_add(sleep_seconds(call).unwrap_or(0));
        }
        seconds
    }
}

/// Returns the duration of the first `sleep` in a shell call. Returns `None` if the call has no
/// such command, or will be interrupted.
fn sleep_seconds(call: &ScriptCall) -> Option<u64> {
    let ScriptAction::Shell(command) = &call.action else {
        return None;
    };
    if call.interrupt_when.is_some() {
        return None;
    }
    let (_, after_sleep) = command.split_once("sleep ")?;
    after_sleep.split([' ', ';']).next()?.parse().ok()
}

/// Returns what a guest must offer for this install, and for the scenario's `before` and `after`
/// steps.
pub(super) fn guest_requirement_for(
    scenario: &Scenario,
    install: Option<&InstallSettings>,
) -> GuestRequirement {
    let install_requirement = install.map_or(GuestRequirement::Agent, install::guest_requirements);
    // The operations are those steps, such as `beacon` commands, which run around the session.
    let has_step_as_root = scenario
        .operations()
        .any(|(_, step)| step.account == OperationAccount::Root);
    if has_step_as_root {
        // Each requirement includes the lesser ones: `Agent` < `Root` < `Systemd`.
        install_requirement.max(GuestRequirement::Root)
    } else {
        install_requirement
    }
}

/// Returns the record of a scenario that is skipped for `reason`. Its `strict` field says whether
/// the skip makes a command with `--strict` fail. That is true for a Linux scenario. Other
/// scenarios can never run here, so they do not count.
pub(super) fn skipped_scenario(entry: &ScenarioEntry, reason: UserError) -> SkippedScenario {
    SkippedScenario {
        strict: entry.scenario.platform == ScenarioPlatform::Linux,
        ..SkippedScenario::new(entry.scenario.id.clone(), reason)
    }
}
