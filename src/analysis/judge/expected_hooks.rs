//! Decides which steps of a run one of Beacon's hooks must log, from the hooks that were installed.
//! A hook is a program of Beacon's that the agent calls around each step.
//!
//! Which hooks an install sets up is a convention, and `install_footprint.rs` checks that. That an
//! installed hook is called, and logs, is a fact.

use super::context::JudgeContext;
use super::event_source::EventSource;
use crate::format::record::hook::HookTrigger;
use crate::format::scenario::mapping::{BeaconBehaviour, MappedConvention, MappingSet};

/// The hooks that the agent had to call in one run.
pub struct ExpectedHooks<'a> {
    context: &'a JudgeContext<'a>,
    /// The text of each hook's [`HookTrigger`].
    labels: Vec<String>,
}

impl<'a> ExpectedHooks<'a> {
    pub fn for_run(context: &'a JudgeContext<'a>) -> Self {
        let recorded = &context.meta.guest.hooks_at_start;
        let labels = if recorded.is_empty() {
            // The run may be too old to have the list. Otherwise it had no hooks at all, and if the
            // shipped mappings have some, then steps that only a hook can see have been lost.
            shipped_hooks(context)
        } else if context.is_replay() {
            // A replay calls the hooks itself, and only for the steps that were recorded.
            Vec::new()
        } else {
            recorded.clone()
        };
        Self { context, labels }
    }

    /// Whether a hook must log some of the run's steps.
    pub fn has_any(&self) -> bool {
        let context = self.context;
        let has_replayed_calls = context.is_replay() && !context.evidence.hook_calls.is_empty();
        let agent = context.meta.agent().adapter();
        self.is_only_channel() || has_replayed_calls || agent.must_call_any_hook(&self.labels)
    }

    /// Whether the agent had to call a hook for this step.
    pub fn covers(&self, step: &EventSource<'_>) -> bool {
        let agent = self.context.meta.agent().adapter();
        let mut triggers = self.labels.iter().map(|label| HookTrigger::parse(label));
        self.is_only_channel()
            || triggers.any(|trigger| agent.must_call_hook(trigger, step.kind, step.call))
    }

    /// Whether the agent exports no telemetry, so that a step with no hook is lost on any build.
    fn is_only_channel(&self) -> bool {
        !self.context.telemetry_profile().exports_otlp
    }
}

/// Returns the hooks that the shipped mappings have for the run's agent and collection mode.
fn shipped_hooks(context: &JudgeContext<'_>) -> Vec<String> {
    for mapping in MappingSet::shipped().other_mappings().iter().rev() {
        if let MappedConvention::Behaviour {
            behaviour: BeaconBehaviour::InstalledHooks,
            required,
            ..
        } = &mapping.convention
            && mapping.when.are_met(|key| context.run_condition_value(key))
        {
            return required.iter().cloned().collect();
        }
    }
    Vec::new()
}
