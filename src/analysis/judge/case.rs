//! One run, and all that it is judged by.

use std::borrow::Cow;

use super::fidelity::{fills_masks, is_whole};
use super::hook_only::needs_hooks;
use crate::base::secret::Secret;
use crate::format::record::forwarded::Destination;
use crate::format::record::habits::Habits;
use crate::format::record::schema::is_endpoint_action;
use crate::format::record::{Did, Sent, Via};
use crate::format::scenario::condition::Fact;
use crate::format::scenario::{Expectation, Gap, Install, Mapping, Only, Scenario, Standards};
use crate::store::Evidence;
use crate::store::meta::{Meta, ModelKind, Observed};

/// What the user may choose about a judgement.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Excuse nothing.
    pub no_known_gaps: bool,
    /// Sought in the log if it is the key that the run used.
    pub key: Option<Secret>,
}

/// What every check reads.
pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub meta: &'a Meta,
    pub did: &'a Did,
    /// The tap's record, or else what the log says that it was sent.
    pub sent: &'a Sent,
    /// With its placeholders filled.
    pub scenario: Scenario,
    /// Those that may excuse something in this run.
    pub gaps: Vec<&'a Gap>,
    pub mappings: &'a [Mapping],
    pub options: &'a Options,
}

impl<'a> Case<'a> {
    pub fn new(
        evidence: &'a Evidence,
        scenario: &Scenario,
        standards: &'a Standards,
        options: &'a Options,
    ) -> Self {
        let meta = &evidence.meta;
        // The reference collector has none of Beacon's faults, and none of a contributor's changes.
        let tests_beacon = meta.build.tested != Observed::No;
        let release = meta.release();
        let applies = |gap: &&Gap| {
            !options.no_known_gaps
                && (tests_beacon || gap.is_agents())
                && gap.when.allow(&Fact::Agent, release.word())
        };
        Self {
            evidence,
            meta,
            did: &evidence.did,
            sent: evidence.echo.as_ref().unwrap_or(&evidence.sent),
            scenario: scenario.expand(meta.run.canary.as_deref().unwrap_or_default()),
            gaps: standards.gaps.iter().filter(applies).collect(),
            mappings: if tests_beacon {
                &standards.mappings
            } else {
                &[]
            },
            options,
        }
    }

    pub fn canary(&self) -> &'a str {
        self.meta.run.canary.as_deref().unwrap_or_default()
    }

    /// Whether [`Self::sent`] is the tap's own, whole record.
    pub fn is_tapped(&self) -> bool {
        self.evidence.coverage.sent.is_whole()
    }

    pub fn tests_beacon(&self) -> bool {
        self.meta.build.tested != Observed::No
    }

    pub fn is_replay(&self) -> bool {
        self.meta.run.replay_of.is_some()
    }

    /// A session that was killed loses what it had not flushed, through no fault of Beacon's.
    pub fn was_killed(&self) -> bool {
        self.meta.session.timed_out == Observed::Yes
    }

    /// Those that Beacon was told to forward to in this run, in a fixed order.
    pub fn destinations(&self) -> Vec<Destination> {
        let was_served = |destination: &Destination| {
            self.meta
                .tap
                .destinations
                .contains(&destination.to_string())
        };
        [Destination::Splunk, Destination::Falcon]
            .into_iter()
            .filter(was_served)
            .collect()
    }

    /// How Beacon was installed. A replay makes a plain install, whatever its scenario says.
    pub fn install(&self) -> Option<Install> {
        let scenario = if self.is_replay() {
            &Scenario::default()
        } else {
            &self.scenario
        };
        scenario.install_for(self.meta.via())
    }

    /// Whether the calls of Beacon's hooks were recorded, all of them.
    pub fn knows_hook_calls(&self) -> bool {
        self.evidence.coverage.hooks.is_whole()
    }

    /// Whether an expectation applies to this run's kind of model, agent and path, and is not left out of a replay.
    pub fn judges(&self, expectation: &Expectation) -> bool {
        let via = self.meta.via();
        let has_left_its_hooks = self.scenario.own_via() == Via::System && !self.promises_hooks();
        let fits_path = match expectation.via.as_slice() {
            [] => !(has_left_its_hooks && needs_hooks(expectation)),
            // What an agent sends depends on the path that set it up, so a replay's recording must fit too.
            paths => {
                paths.contains(&via)
                    && self
                        .meta
                        .run
                        .recorded_via
                        .is_none_or(|path| paths.contains(&path))
            }
        };
        fits_path
            && self.judges_with_its_model(expectation)
            && self.judges_with_its_agent(expectation)
            && !self.is_left_out_of_replay(expectation)
    }

    /// A replay repeats the session, but not the scenario's own install or its commands.
    pub fn is_left_out_of_replay(&self, expectation: &Expectation) -> bool {
        self.is_replay() && is_endpoint_action(&expectation.action)
    }

    pub fn judges_with_its_agent(&self, expectation: &Expectation) -> bool {
        expectation.agents.is_empty()
            || expectation
                .agents
                .iter()
                .any(|name| name == self.meta.agent().as_str())
    }

    /// Whether as much of a text was sent as Beacon would keep, as far as the agent's output shows the text.
    pub fn was_sent_whole(&self, done: Option<&str>, sent: Option<&str>) -> bool {
        let masked = done.zip(sent).zip(self.habits().mask);
        is_whole(done, sent)
            || masked.is_some_and(|((done, sent), mask)| fills_masks(done, sent, mask))
    }

    pub fn habits(&self) -> &'static Habits {
        self.evidence.habits
    }

    /// Whether the run's path promises hooks, so that each step must be logged by one.
    pub fn promises_hooks(&self) -> bool {
        self.habits().promises_hooks(self.meta.via())
    }

    pub fn judges_with_its_model(&self, expectation: &Expectation) -> bool {
        let scripted = self.meta.setup.model == Some(ModelKind::Scripted);
        expectation
            .only
            .is_none_or(|only| scripted == (only == Only::Scripted))
    }

    /// The facts that are the same for every comparison of the run.
    pub fn fact(&self, fact: &Fact) -> Option<Cow<'a, str>> {
        match fact {
            Fact::Log => (self.meta.guest.log_rotated == Observed::Yes).then_some("rotated".into()),
            Fact::Collector => Some(
                if self.tests_beacon() {
                    "beacon"
                } else {
                    "reference"
                }
                .into(),
            ),
            Fact::Via => Some(self.meta.via().to_string().into()),
            Fact::Agent => Some(
                self.meta
                    .setup
                    .stand_in
                    .as_deref()
                    .unwrap_or(self.meta.agent().as_str())
                    .into(),
            ),
            Fact::AgentVersion => self.meta.agent_version().map(Cow::from),
            _ => None,
        }
    }
}
