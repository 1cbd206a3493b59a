//! What a scenario asks of an agent, beyond one prompt and the steps that every agent can play.

use std::collections::BTreeSet;

use super::definition::Scenario;
use super::script::{ScriptAction, ScriptCall, ScriptStep, all_steps};

/// Something that an agent may be unable to play. Its text is the scenario's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum AgentFeature {
    Read,
    Subagent,
    Plan,
    Answer,
    User,
    InterruptWhen,
    Background,
    Compact,
    Tools,
    DisallowedTools,
    InertShell,
}

fn of_call(call: &ScriptCall) -> impl Iterator<Item = AgentFeature> {
    let asked = [
        (
            matches!(call.action, ScriptAction::Read(_)),
            AgentFeature::Read,
        ),
        (
            matches!(call.action, ScriptAction::Subagent { .. }),
            AgentFeature::Subagent,
        ),
        (
            matches!(call.action, ScriptAction::Plan(_)),
            AgentFeature::Plan,
        ),
        (call.answer.is_some(), AgentFeature::Answer),
        (call.interrupt_when.is_some(), AgentFeature::InterruptWhen),
        (call.background, AgentFeature::Background),
    ];
    asked
        .into_iter()
        .filter_map(|(is_asked, feature)| is_asked.then_some(feature))
}

impl AgentFeature {
    pub fn required_by(scenario: &Scenario) -> BTreeSet<Self> {
        let (steps, calls) = (all_steps(scenario.steps()), scenario.calls());
        let asked = [
            (
                steps.iter().any(|step| matches!(step, ScriptStep::User(_))),
                Self::User,
            ),
            (steps.contains(&&ScriptStep::Compact), Self::Compact),
            // Which tools are on offer is all the same to a script that calls none.
            (scenario.tools.is_some() && !calls.is_empty(), Self::Tools),
            (!scenario.disallowed_tools.is_empty(), Self::DisallowedTools),
            (scenario.inert_shell, Self::InertShell),
        ];
        let own = asked
            .into_iter()
            .filter_map(|(is_asked, feature)| is_asked.then_some(feature));
        own.chain(calls.iter().flat_map(|call| of_call(call)))
            .collect()
    }
}
