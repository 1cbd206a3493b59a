//! The translation between the steps of a scenario's script and one agent's own tool calls.
//!
//! The scripted model, our substitute for the model's API, makes the agent follow a script by
//! answering each of its requests with the next tool calls. A step such as "read this file" is
//! called portable, because it can be translated for any agent.

use std::collections::HashMap;

use super::description::AgentDescription;
use crate::format::record::agent_output::ToolCallStart;
use crate::format::scenario::{NativeToolCall, Scenario, ScriptAction, ScriptCall};

/// Converts script steps to and from an agent's tool calls, and tells the scripted model which of
/// the agent's requests should get the next step.
pub trait AgentScriptTranslation: AgentDescription {
    /// Returns the call of the agent's own tool that performs a step. The agent must support the
    /// features that the step needs.
    fn to_native_call(&self, step: &ScriptCall) -> NativeToolCall {
        let call = self.file().tools.call_for(&step.action);
        call.unwrap_or_else(|| step.action.to_native_call())
    }

    /// Adds to `call` the arguments that a script cannot know in advance. They are taken from
    /// `results`, whose values are the outputs of the calls of the previous turn.
    fn fill_runtime_arguments(
        &self,
        call: NativeToolCall,
        _results: &HashMap<String, String>,
    ) -> NativeToolCall {
        call
    }

    /// Returns the step that reproduces a recorded call. It is a portable step if one translates to
    /// the same call, and otherwise a step that names the agent's own tool.
    fn to_script_call(&self, call: &ToolCallStart) -> ScriptCall {
        let native_call = NativeToolCall::new(&call.tool.name, call.input.clone());
        for candidate in ScriptCall::portable_candidates(&call.tool, &call.input) {
            if self.to_native_call(&candidate) == native_call {
                return candidate;
            }
        }
        ScriptAction::Tool(native_call).into()
    }

    /// An agent may refuse a call until another has been made, such as an edit of a file that it
    /// has not read. If `result` is such a refusal of `call`, returns the call to make first.
    fn prerequisite_call(&self, _call: &NativeToolCall, _result: &str) -> Option<NativeToolCall> {
        None
    }

    /// An agent may need a second call to complete a step, such as one that waits for a subagent.
    /// Returns that call, given the first and its `result`.
    fn follow_up_call(&self, _call: &NativeToolCall, _result: &str) -> Option<NativeToolCall> {
        None
    }

    /// Decides whether a request to the model asks for the next turn or is a side request, which
    /// the agent makes for its own use, such as for a title. By default, every request that offers
    /// tools is a turn of the main agent, in a session with no id.
    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        _scenario: &Scenario,
    ) -> ModelRequestPurpose {
        if let Some(side_request) = request.as_side_request() {
            return side_request;
        }
        ModelRequestPurpose::Turn {
            session: String::new(),
            subagent: None,
        }
    }
}

/// The parts of an agent's request to the model that reveal its purpose, whichever API it uses.
pub struct ModelRequestSummary<'a> {
    /// Looks up an HTTP header of the request by name.
    pub header: &'a dyn Fn(&str) -> Option<String>,
    /// Whether the request lists tools that the model may call.
    pub offers_tools: bool,
    /// Whether the request demands an answer in JSON.
    pub wants_json: bool,
    /// The text of the user messages since the model last answered, without tool results.
    pub latest_user_text: &'a str,
}

impl ModelRequestSummary<'_> {
    /// Classifies a request that offers no tools as a side request, with a placeholder answer.
    /// Returns `None` if the request offers tools.
    pub fn as_side_request(&self) -> Option<ModelRequestPurpose> {
        if self.offers_tools {
            return None;
        }
        let answer = if self.wants_json { "{}" } else { "Scripted." };
        Some(ModelRequestPurpose::SideRequest(answer))
    }
}

/// Why an agent makes a request to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelRequestPurpose {
    /// The agent wants the next turn of a conversation.
    Turn {
        /// The session's id, which is empty if the agent does not send one.
        session: String,
        /// The id of the subagent that is asking, or `None` for the main agent.
        subagent: Option<String>,
    },
    /// The agent wants something for its own use, such as a title or a summary. The scripted model
    /// answers with this text, and does not advance the script.
    SideRequest(&'static str),
}
