//! What a scenario asks of an agent, beyond one prompt and the steps that every agent can play.

use std::collections::BTreeSet;

use super::definition::Scenario;
use super::script::{Action, Call, Step, all_steps};

/// Something that an agent may be unable to play. Its text is the scenario's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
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

fn of_call(call: &Call) -> impl Iterator<Item = Feature> {
    let asked = [
        (matches!(call.action, Action::Read(_)), Feature::Read),
        (
            matches!(call.action, Action::Subagent { .. }),
            Feature::Subagent,
        ),
        (matches!(call.action, Action::Plan(_)), Feature::Plan),
        (call.answer.is_some(), Feature::Answer),
        (call.interrupt_when.is_some(), Feature::InterruptWhen),
        (call.background, Feature::Background),
    ];
    asked
        .into_iter()
        .filter_map(|(is_asked, feature)| is_asked.then_some(feature))
}

impl Feature {
    pub fn needed_by(scenario: &Scenario) -> BTreeSet<Self> {
        let (steps, calls) = (all_steps(scenario.steps()), scenario.calls());
        let asked = [
            (
                steps.iter().any(|step| matches!(step, Step::User(_))),
                Self::User,
            ),
            (steps.contains(&&Step::Compact), Self::Compact),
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
