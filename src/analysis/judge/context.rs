//! Gathers the read-only inputs of the judge (which checks a saved run): the run's evidence, its
//! scenario, and the known gaps and mappings that apply to it.
//!
//! A *collection mode* is the way in which Beacon was set up: under `beacon ci exec`, or installed
//! for a user or for the system. The mode and the agent decide whether there are *hooks*, which
//! are programs of Beacon's that the agent calls around each step. A *replay* is a run with no
//! agent, in which Beacon is given what an earlier run sent.

use std::borrow::Cow;

use super::comparison::{ComparisonBasis, ComparisonSubject, RuleComparison};
use super::options::JudgeOptions;
use super::quoting::quote;
use super::text_comparison::{LoggedTextComparer, is_sent_in_full, matches_masked_text};
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::record::{DidRecord, SentRecord};
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::mapping::{
    MappedConvention, MappingOrigin, MappingSet, THIS_CHECKOUT,
};
use crate::format::scenario::{
    EventMapping, GapsAndMappings, InstallSettings, JudgeRule, KnownGap, Scenario,
    ScenarioAssertion, WithheldContent,
};
use crate::store::RunEvidence;
use crate::store::meta::{ObservedFlag, RunMeta};
use crate::store::verdict::MappingsFit;

/// Everything that the checks may read while they judge one run.
pub struct JudgeContext<'a> {
    pub evidence: &'a RunEvidence,
    /// What the runner, which carried out the run, observed and saved about it.
    pub meta: &'a RunMeta,
    /// What the agent did, according to its own output and session files.
    pub did: &'a DidRecord,
    /// The telemetry that the agent sent to Beacon. If the tap (our packet recorder) did not record
    /// it, this is rebuilt from the `raw` fields in Beacon's log; see [`Self::is_tapped`].
    pub sent: &'a SentRecord,
    /// The run's scenario, with placeholders such as the canary (the run's random marker word)
    /// filled in.
    pub scenario: Scenario,
    /// The known gaps (confirmed faults) that may excuse a failure in this run.
    pub gaps: Vec<&'a KnownGap>,
    /// The descriptions of Beacon's conventions.
    pub mappings: &'a MappingSet,
    /// Whether those mappings describe the build under test.
    pub mappings_fit: MappingsFit,
    /// What the scenario has told the agent to leave out of its telemetry.
    withheld: Vec<WithheldContent>,
    /// Every length at which the mappings say that Beacon cuts some text.
    text_limits: Vec<usize>,
    pub options: &'a JudgeOptions,
}

impl<'a> JudgeContext<'a> {
    pub fn new(
        evidence: &'a RunEvidence,
        scenario: &Scenario,
        gaps_and_mappings: &'a GapsAndMappings,
        options: &'a JudgeOptions,
    ) -> Self {
        let meta = &evidence.meta;
        let agent_release = meta.agent_release();

        // A run can use our own reference collector in place of Beacon. That has none of Beacon's
        // faults or intended changes, so only the agent's gaps and the shipped mappings apply.
        // `build.tested` says whether the build was Beacon. Only an explicit `No` means the
        // reference collector, so a run that does not say counts as Beacon.
        let is_testing_beacon = meta.build.tested != ObservedFlag::No;
        // Gaps about other agents are dropped here, because `gaps` is also read without any
        // comparison, by `expectations.rs`. All other conditions are tested for each comparison.
        let can_gap_apply = |gap: &&KnownGap| {
            !options.no_known_gaps
                && (is_testing_beacon || gap.is_agent_fault())
                && gap
                    .when
                    .can_match_value(&ConditionKey::Agent, agent_release.label())
        };
        let gaps = gaps_and_mappings.gaps.iter().filter(can_gap_apply);
        let mappings: &MappingSet = if is_testing_beacon {
            &gaps_and_mappings.mappings
        } else {
            MappingSet::shipped()
        };

        Self {
            evidence,
            meta,
            did: &evidence.did,
            sent: evidence.sent_from_log.as_ref().unwrap_or(&evidence.sent),
            scenario: scenario.expand(meta.run.canary.as_deref().unwrap_or_default()),
            gaps: gaps.collect(),
            mappings,
            mappings_fit: find_mappings_fit(mappings, meta),
            withheld: meta.agent().adapter().file().content_withheld_by(scenario),
            text_limits: list_text_limits(mappings),
            options,
        }
    }

    /// Returns the basis of a comparison with a convention. `mapping` is the one that declares it,
    /// or `None` if no mapping allows what was seen. A hand-written mapping always holds.
    pub fn convention_basis(&self, mapping: Option<&EventMapping>) -> ComparisonBasis {
        let is_hand_written =
            mapping.is_some_and(|mapping| mapping.origin == MappingOrigin::HandWritten);
        if is_hand_written || self.mappings_fit != MappingsFit::OtherBuild {
            ComparisonBasis::Convention
        } else {
            ComparisonBasis::OtherBuildsConvention
        }
    }

    /// Returns the name of the scenario's assertion that a comparison tests, if it tests one.
    pub fn assertion_tested_by(&self, comparison: &RuleComparison<'_>) -> Option<String> {
        let ComparisonSubject::Named(subject) = comparison.subject else {
            return None;
        };
        let is_tested = |assertion: &ScenarioAssertion<'_>| match (comparison.rule, *assertion) {
            (JudgeRule::Expectation, ScenarioAssertion::Expectation(..)) => {
                assertion.name() == subject
            }
            (JudgeRule::Detection, ScenarioAssertion::Detects(rule)) => rule == subject,
            (JudgeRule::Detection, ScenarioAssertion::NeverDetects(_)) => {
                comparison.did.is_none() && assertion.forbids_detection(subject)
            }
            (JudgeRule::Secret, ScenarioAssertion::NeverLogged(_, value)) => {
                subject.starts_with(&quote(value))
            }
            _ => false,
        };
        let assertions = self.scenario.assertions();
        assertions
            .into_iter()
            .find(is_tested)
            .map(ScenarioAssertion::name)
    }

    /// Whether a comparison tests an assertion that the tested branch adds or edits.
    pub fn is_own_assertion(&self, comparison: &RuleComparison<'_>) -> bool {
        let own_assertions = &self.meta.run.own_assertions;
        !own_assertions.is_empty()
            && self
                .assertion_tested_by(comparison)
                .is_some_and(|name| own_assertions.contains(&name))
    }

    /// Whether a gap may excuse a comparison at all. The author of an assertion says that Beacon
    /// now meets it, so only a gap of their own can excuse it.
    pub fn may_excuse(&self, gap: &KnownGap, comparison: &RuleComparison<'_>) -> bool {
        !(gap.is_shipped() && self.is_own_assertion(comparison))
    }

    /// Returns the comparer that knows which redactions and truncations this run allows.
    pub fn text_comparer(&self) -> LoggedTextComparer<'_> {
        LoggedTextComparer {
            canary: self.canary(),
            planted_secrets: &self.scenario.never_logged,
            limits: &self.text_limits,
        }
    }

    /// Returns the random word that marks this run's prompt and commands, or `""` if it has none.
    pub fn canary(&self) -> &'a str {
        self.meta.run.canary.as_deref().unwrap_or_default()
    }

    /// Whether the tap, which copies the guest's network packets, recorded all of the agent's
    /// telemetry. Only then is [`Self::sent`] complete and independent of Beacon.
    pub fn is_tapped(&self) -> bool {
        self.evidence.coverage.sent.is_complete()
    }

    /// Whether the run used a build of Beacon, and not our own reference collector.
    pub fn is_testing_beacon(&self) -> bool {
        self.meta.build.tested != ObservedFlag::No
    }

    /// Whether the run gave Beacon the recorded telemetry of an earlier run, with no agent.
    pub fn is_replay(&self) -> bool {
        self.meta.run.replay_of.is_some()
    }

    /// Whether the agent was killed at its timeout. It then loses the telemetry that it had not
    /// flushed, which is not Beacon's fault.
    pub fn was_killed(&self) -> bool {
        self.meta.session.timed_out == ObservedFlag::Yes
    }

    /// Whether the scenario has told the agent to leave this content out of its telemetry.
    pub fn withholds(&self, content: WithheldContent) -> bool {
        self.withheld.contains(&content)
    }

    /// Whether the scenario has told the agent to leave any content out of its telemetry.
    pub fn withholds_any_content(&self) -> bool {
        !self.withheld.is_empty()
    }

    /// Whether every call of Beacon's hooks was recorded.
    pub fn has_all_hook_calls(&self) -> bool {
        self.evidence.coverage.hooks.is_complete()
    }

    /// Returns the description of how this run's agent reports its activity.
    pub fn telemetry_profile(&self) -> &'static TelemetryProfile {
        self.evidence.telemetry_profile
    }

    /// Returns the destinations that Beacon was told to forward to in this run, in a fixed order.
    pub fn destinations(&self) -> Vec<ForwardDestination> {
        // The tap's part of the metadata also lists the services that the run imitated.
        let served_names = &self.meta.tap.destinations;
        [ForwardDestination::Splunk, ForwardDestination::Falcon]
            .into_iter()
            .filter(|destination| served_names.contains(&destination.to_string()))
            .collect()
    }

    /// Returns the settings with which Beacon was installed, or `None` if it was not installed.
    /// A replay always makes a default install, whatever its scenario says.
    pub fn install_settings(&self) -> Option<InstallSettings> {
        let mode = self.meta.collection_mode();
        if self.is_replay() {
            Scenario::default().install_for_mode(mode)
        } else {
            self.scenario.install_for_mode(mode)
        }
    }

    /// Whether the agent sent all of a text, or at least the first 4096 bytes, after which Beacon
    /// truncates it anyway. `did` is the text as the agent's own output shows it. The agent may
    /// have masked secrets there, but not in `sent`. If either text is `None`, this is true only if
    /// both are.
    pub fn was_sent_whole(&self, did: Option<&str>, sent: Option<&str>) -> bool {
        if is_sent_in_full(did, sent) {
            return true;
        }
        match (did, sent, self.telemetry_profile().secret_mask) {
            (Some(did), Some(sent), Some(mask)) => matches_masked_text(did, sent, mask),
            _ => false,
        }
    }

    /// Gaps and mappings have conditions, such as one on the agent's name. Returns this run's value
    /// for the condition `key`. Returns `None` if the run has no such value, as for `tool`, which
    /// differs between comparisons.
    pub fn run_condition_value(&self, key: &ConditionKey) -> Option<Cow<'a, str>> {
        let meta = self.meta;
        match key {
            ConditionKey::Log if meta.guest.log_rotated == ObservedFlag::Yes => {
                Some("rotated".into())
            }
            ConditionKey::Hooks if self.evidence.has_installed_hooks => Some("installed".into()),
            ConditionKey::Collector if self.is_testing_beacon() => Some("beacon".into()),
            ConditionKey::Collector => Some("reference".into()),
            ConditionKey::Destinations => {
                let names: Vec<String> = self
                    .destinations()
                    .iter()
                    .map(ToString::to_string)
                    .collect();
                Some(names.join(",").into())
            }
            ConditionKey::Scenario => meta.run.scenario.as_deref().map(Cow::from),
            ConditionKey::Via => Some(meta.collection_mode().to_string().into()),
            ConditionKey::Agent => {
                // In a stand-in run, hand-written payloads take the place of an agent. `stand_in`
                // names the agent that they imitate.
                let imitated_agent = meta.setup.stand_in.as_deref();
                Some(imitated_agent.unwrap_or(meta.agent().as_str()).into())
            }
            ConditionKey::AgentVersion => meta.agent_version().map(Cow::from),
            _ => None,
        }
    }

    /// Returns the value that a gap's or mapping's condition on `key` is matched against for one
    /// comparison, such as that of a command that ran with the command in the log. The value comes
    /// from the run (as for `agent`), or else from the comparison (as for `tool`). Returns `None`
    /// if neither has one.
    pub fn condition_value_for(
        &self,
        comparison: &RuleComparison<'a>,
        key: &ConditionKey,
    ) -> Option<Cow<'a, str>> {
        self.run_condition_value(key)
            .or_else(|| comparison.condition_value(key))
    }
}

/// Works out whether the mappings describe the build of a run. The shipped ones do if its commit or
/// its branch point is theirs, or if neither is known.
fn find_mappings_fit(mappings: &MappingSet, meta: &RunMeta) -> MappingsFit {
    let build = &meta.build;
    let known_commits: Vec<&String> = build.commit.iter().chain(&build.branch_point).collect();
    let mut fit = if known_commits.is_empty() {
        MappingsFit::Described
    } else {
        MappingsFit::OtherBuild
    };

    for mapping in mappings.other_mappings() {
        let MappedConvention::Describes {
            build: described,
            agents,
        } = &mapping.convention
        else {
            continue;
        };
        if described == THIS_CHECKOUT {
            // Nobody has looked at what this build makes of an agent that has not run yet.
            let is_accepted = agents.is_empty()
                || meta.setup.stand_in.is_some()
                || agents.iter().any(|agent| agent == meta.agent().as_str());
            if is_accepted {
                return MappingsFit::Accepted;
            }
            continue;
        }
        // Either hash may be abbreviated.
        let is_described = |commit: &&String| {
            described.starts_with(commit.as_str()) || commit.starts_with(described.as_str())
        };
        if known_commits.iter().any(is_described) {
            fit = MappingsFit::Described;
        }
    }
    fit
}

fn list_text_limits(mappings: &MappingSet) -> Vec<usize> {
    let mut limits = Vec::new();
    for mapping in mappings.other_mappings() {
        if let MappedConvention::Limit { bytes, .. } = mapping.convention {
            limits.extend(bytes);
        }
    }
    limits
}
