//! Decides which of a scenario's expectations apply to a run, given its agent, its model and the
//! way in which Beacon was set up.

use super::context::JudgeContext;
use super::expected_hooks::ExpectedHooks;
use super::hook_only::needs_hooks;
use crate::format::record::CollectionMode;
use crate::format::scenario::{EventExpectation, ModelRestriction};
use crate::store::meta::ModelKind;

/// The reason why one of a scenario's expectations (the events that it requires or forbids) is not
/// judged in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnjudgedReason {
    /// The expectation is about Beacon's install or commands, which a replay does not repeat.
    LeftOutOfReplay,
    /// The expectation is only for the scripted model (our fake model API) or only for a live one,
    /// and the run used the other kind.
    OtherModel,
    /// The expectation is only for agents other than the one that ran.
    OtherAgent,
    /// The expectation is only for other collection modes, or needs hooks that this mode lacks.
    OtherCollectionMode,
}

impl JudgeContext<'_> {
    /// Whether an expectation is judged in this run.
    pub fn is_applicable(&self, expectation: &EventExpectation) -> bool {
        self.unjudged_reason(expectation).is_none()
    }

    /// Returns the first reason not to judge an expectation, or `None` if it applies to this run.
    pub fn unjudged_reason(&self, expectation: &EventExpectation) -> Option<UnjudgedReason> {
        if self.is_replay() && self.mappings.is_endpoint_action(&expectation.action) {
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

    fn is_applicable_to_model(&self, expectation: &EventExpectation) -> bool {
        let is_scripted = self.meta.setup.model == Some(ModelKind::Scripted);
        match expectation.only {
            None => true,
            Some(ModelRestriction::Scripted) => is_scripted,
            Some(ModelRestriction::Live) => !is_scripted,
        }
    }

    fn is_applicable_to_agent(&self, expectation: &EventExpectation) -> bool {
        let agent = self.meta.agent().as_str();
        expectation.agents.is_empty() || expectation.agents.iter().any(|name| name == agent)
    }

    /// Whether the run's collection mode is among those that the expectation lists under `via`. An
    /// empty list allows every mode, unless the expectation relies on hooks that the run lacks.
    fn is_applicable_to_collection_mode(&self, expectation: &EventExpectation) -> bool {
        let lacks_hooks = || !ExpectedHooks::for_run(self).has_any();
        if expectation.needs_hooks && lacks_hooks() {
            return false;
        }
        let modes = &expectation.via;
        if modes.is_empty() {
            // A system install sets up hooks, so a scenario that was written for one may rely on
            // them without saying so. It may still be run in a mode without hooks.
            let lacks_assumed_hooks =
                self.scenario.default_mode() == CollectionMode::System && lacks_hooks();
            let agent = self.meta.agent().as_str();
            return !(lacks_assumed_hooks && needs_hooks(expectation, self.mappings, agent));
        }

        // What an agent sends depends on the collection mode. For a replay, the expectation must
        // therefore also allow the mode of the original run.
        let recorded_mode = self.meta.run.recorded_via;
        modes.contains(&self.meta.collection_mode())
            && recorded_mode.is_none_or(|mode| modes.contains(&mode))
    }
}
