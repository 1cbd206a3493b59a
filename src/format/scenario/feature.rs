//! Works out which optional agent features a scenario needs, so that it is run only with agents
//! that support them.

use std::collections::BTreeSet;

use super::definition::Scenario;
use super::script::{ScriptAction, ScriptCall, ScriptStep, all_steps};

/// Something that a scenario can ask for and that not every agent supports. A feature is displayed
/// as the scenario key that asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum AgentFeature {
    /// Reading a file with a dedicated tool.
    Read,
    /// Writing a file with a dedicated tool.
    Write,
    /// Editing a file with a dedicated tool.
    Edit,
    /// Calling a tool of an MCP server.
    Mcp,
    /// Continuing a session in a new process.
    Resume,
    /// Handing work to a subagent.
    Subagent,
    /// Starting in plan mode and asking the user to approve a plan.
    Plan,
    /// Asking the user for permission to make a call, so that the script's `answer` can allow or
    /// deny it.
    Answer,
    /// Taking a further prompt in the same process.
    User,
    /// Being interrupted by the user during a call.
    InterruptWhen,
    /// Running a command or a subagent in the background.
    Background,
    /// Summarising the conversation when the context is full.
    Compact,
    /// Offering the model only a given list of tools.
    Tools,
    /// Forbidding a given list of tools.
    DisallowedTools,
    /// Running commands through a substitute shell that executes nothing.
    InertShell,
}

impl AgentFeature {
    /// Returns the features that an agent must support to play `scenario`.
    pub fn required_by(scenario: &Scenario) -> BTreeSet<Self> {
        let mut features = BTreeSet::new();

        for step in all_steps(scenario.steps()) {
            if matches!(step, ScriptStep::User(_)) {
                features.insert(Self::User);
            }
            if matches!(step, ScriptStep::Resume(_)) {
                features.insert(Self::Resume);
            }
            if matches!(step, ScriptStep::Compact) {
                features.insert(Self::Compact);
            }
        }

        let calls = scenario.calls();
        for call in &calls {
            add_call_features(call, &mut features);
        }

        // The list of tools makes no difference to a script that calls none.
        if scenario.tools.is_some() && !calls.is_empty() {
            features.insert(Self::Tools);
        }
        if !scenario.disallowed_tools.is_empty() {
            features.insert(Self::DisallowedTools);
        }
        if scenario.inert_shell {
            features.insert(Self::InertShell);
        }
        features
    }
}

fn add_call_features(call: &ScriptCall, features: &mut BTreeSet<AgentFeature>) {
    let action_feature = match call.action {
        ScriptAction::Read(_) => Some(AgentFeature::Read),
        ScriptAction::Write { .. } => Some(AgentFeature::Write),
        ScriptAction::Edit { .. } => Some(AgentFeature::Edit),
        ScriptAction::Mcp { .. } => Some(AgentFeature::Mcp),
        ScriptAction::Subagent { .. } => Some(AgentFeature::Subagent),
        ScriptAction::Plan(_) => Some(AgentFeature::Plan),
        _ => None,
    };
    if let Some(feature) = action_feature {
        features.insert(feature);
    }
    if call.answer.is_some() {
        features.insert(AgentFeature::Answer);
    }
    if call.interrupt_when.is_some() {
        features.insert(AgentFeature::InterruptWhen);
    }
    if call.background {
        features.insert(AgentFeature::Background);
    }
}
