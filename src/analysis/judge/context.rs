//! One run, and all that it is judged by.

use std::borrow::Cow;

use super::hook_only::needs_hooks;
use super::options::JudgeOptions;
use super::text_comparison::{is_sent_in_full, matches_masked_text};
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::schema::is_endpoint_action;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::record::{CollectionMode, DidRecord, SentRecord};
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::{
    EventExpectation, EventMapping, GapsAndMappings, InstallSettings, KnownGap, ModelRestriction,
    Scenario,
};
use crate::store::RunEvidence;
use crate::store::meta::{ModelKind, ObservedFlag, RunMeta};

/// What every check reads.
pub struct JudgeContext<'a> {
    pub evidence: &'a RunEvidence,
    pub meta: &'a RunMeta,
    pub did: &'a DidRecord,
    /// The tap's record, or else what the log says that it was sent.
    pub sent: &'a SentRecord,
    /// With its placeholders filled.
    pub scenario: Scenario,
    /// Those that may excuse something in this run.
    pub gaps: Vec<&'a KnownGap>,
    pub mappings: &'a [EventMapping],
    pub options: &'a JudgeOptions,
}

impl<'a> JudgeContext<'a> {
    pub fn new(
        evidence: &'a RunEvidence,
        scenario: &Scenario,
        standards: &'a GapsAndMappings,
        options: &'a JudgeOptions,
    ) -> Self {
        let meta = &evidence.meta;
        // The reference collector has none of Beacon's faults, and none of a contributor's changes.
        let tests_beacon = meta.build.tested != ObservedFlag::No;
        let release = meta.agent_release();
        let applies = |gap: &&KnownGap| {
            !options.no_known_gaps
                && (tests_beacon || gap.is_agent_fault())
                && gap
                    .when
                    .can_match_value(&ConditionKey::Agent, release.label())
        };
        Self {
            evidence,
            meta,
            did: &evidence.did,
            sent: evidence.sent_from_log.as_ref().unwrap_or(&evidence.sent),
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
        self.evidence.coverage.sent.is_complete()
    }

    pub fn is_testing_beacon(&self) -> bool {
        self.meta.build.tested != ObservedFlag::No
    }

    pub fn is_replay(&self) -> bool {
        self.meta.run.replay_of.is_some()
    }

    /// A session that was killed loses what it had not flushed, through no fault of Beacon's.
    pub fn was_killed(&self) -> bool {
        self.meta.session.timed_out == ObservedFlag::Yes
    }

    /// Those that Beacon was told to forward to in this run, in a fixed order.
    pub fn destinations(&self) -> Vec<ForwardDestination> {
        let was_served = |destination: &ForwardDestination| {
            self.meta
                .tap
                .destinations
                .contains(&destination.to_string())
        };
        [ForwardDestination::Splunk, ForwardDestination::Falcon]
            .into_iter()
            .filter(was_served)
            .collect()
    }

    /// How Beacon was installed. A replay makes a plain install, whatever its scenario says.
    pub fn install_plan(&self) -> Option<InstallSettings> {
        let scenario = if self.is_replay() {
            &Scenario::default()
        } else {
            &self.scenario
        };
        scenario.install_for_mode(self.meta.collection_mode())
    }

    /// Whether the calls of Beacon's hooks were recorded, all of them.
    pub fn has_all_hook_calls(&self) -> bool {
        self.evidence.coverage.hooks.is_complete()
    }

    /// Whether an expectation applies to this run's kind of model, agent and path, and is not left out of a replay.
    pub fn is_applicable(&self, expectation: &EventExpectation) -> bool {
        let via = self.meta.collection_mode();
        let has_left_its_hooks =
            self.scenario.default_mode() == CollectionMode::System && !self.requires_hooks();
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
            && self.is_applicable_to_model(expectation)
            && self.is_applicable_to_agent(expectation)
            && !self.is_left_out_of_replay(expectation)
    }

    /// A replay repeats the session, but not the scenario's own install or its commands.
    pub fn is_left_out_of_replay(&self, expectation: &EventExpectation) -> bool {
        self.is_replay() && is_endpoint_action(&expectation.action)
    }

    pub fn is_applicable_to_agent(&self, expectation: &EventExpectation) -> bool {
        expectation.agents.is_empty()
            || expectation
                .agents
                .iter()
                .any(|name| name == self.meta.agent().as_str())
    }

    /// Whether as much of a text was sent as Beacon would keep, as far as the agent's output shows the text.
    pub fn was_sent_whole(&self, done: Option<&str>, sent: Option<&str>) -> bool {
        let masked = done.zip(sent).zip(self.telemetry_profile().secret_mask);
        is_sent_in_full(done, sent)
            || masked.is_some_and(|((done, sent), mask)| matches_masked_text(done, sent, mask))
    }

    pub fn telemetry_profile(&self) -> &'static TelemetryProfile {
        self.evidence.telemetry_profile
    }

    /// Whether the run's path promises hooks, so that each step must be logged by one.
    pub fn requires_hooks(&self) -> bool {
        self.telemetry_profile()
            .expects_hooks(self.meta.collection_mode())
    }

    pub fn is_applicable_to_model(&self, expectation: &EventExpectation) -> bool {
        let scripted = self.meta.setup.model == Some(ModelKind::Scripted);
        expectation
            .only
            .is_none_or(|only| scripted == (only == ModelRestriction::Scripted))
    }

    /// The facts that are the same for every comparison of the run.
    pub fn fact(&self, fact: &ConditionKey) -> Option<Cow<'a, str>> {
        match fact {
            ConditionKey::Log => {
                (self.meta.guest.log_rotated == ObservedFlag::Yes).then_some("rotated".into())
            }
            ConditionKey::Collector => Some(
                if self.is_testing_beacon() {
                    "beacon"
                } else {
                    "reference"
                }
                .into(),
            ),
            ConditionKey::Via => Some(self.meta.collection_mode().to_string().into()),
            ConditionKey::Agent => Some(
                self.meta
                    .setup
                    .stand_in
                    .as_deref()
                    .unwrap_or(self.meta.agent().as_str())
                    .into(),
            ),
            ConditionKey::AgentVersion => self.meta.agent_version().map(Cow::from),
            _ => None,
        }
    }
}
