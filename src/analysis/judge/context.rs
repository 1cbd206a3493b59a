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

/// The reason why one of a scenario's expectations is not judged in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnjudgedReason {
    /// It is about Beacon's install or its commands, which a replay does not repeat.
    LeftOutOfReplay,
    /// It is only for a scripted model, or only for a live one.
    OtherModel,
    OtherAgent,
    OtherCollectionMode,
}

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

    /// Whether an expectation is judged in this run.
    pub fn is_applicable(&self, expectation: &EventExpectation) -> bool {
        self.unjudged_reason(expectation).is_none()
    }

    /// Returns the first reason not to judge an expectation, or `None` if it applies to this run.
    pub fn unjudged_reason(&self, expectation: &EventExpectation) -> Option<UnjudgedReason> {
        if self.is_replay() && is_endpoint_action(&expectation.action) {
            Some(UnjudgedReason::LeftOutOfReplay)
        } else if !self.is_applicable_to_model(expectation) {
            Some(UnjudgedReason::OtherModel)
        } else if !self.is_applicable_to_agent(expectation) {
            Some(UnjudgedReason::OtherAgent)
        } else if !self.is_applicable_to_collection_mode(expectation) {
            Some(UnjudgedReason::OtherCollectionMode)
        } else {
            None
        }
    }

    fn is_applicable_to_collection_mode(&self, expectation: &EventExpectation) -> bool {
        let modes = &expectation.via;
        if modes.is_empty() {
            let lacks_scenario_hooks =
                self.scenario.default_mode() == CollectionMode::System && !self.requires_hooks();
            return !(lacks_scenario_hooks && needs_hooks(expectation));
        }

        // What an agent sends depends on the collection mode that set it up, so the mode in which
        // a replayed session was recorded must fit too.
        let recorded_mode = self.meta.run.recorded_via;
        modes.contains(&self.meta.collection_mode())
            && recorded_mode.is_none_or(|mode| modes.contains(&mode))
    }

    fn is_applicable_to_agent(&self, expectation: &EventExpectation) -> bool {
        let agent = self.meta.agent().as_str();
        expectation.agents.is_empty() || expectation.agents.iter().any(|name| name == agent)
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

    fn is_applicable_to_model(&self, expectation: &EventExpectation) -> bool {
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
            ConditionKey::Scenario => self.meta.run.scenario.as_deref().map(Cow::from),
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
