//! How the steps of a script become an agent's tool calls.

use std::collections::HashMap;

use crate::format::record::agent_output::ToolCallStart;
use crate::format::scenario::{NativeToolCall, Scenario, ScriptAction, ScriptCall};

/// How the steps of a script become an agent's tool calls.
pub trait AgentScriptTranslation {
    /// The call of its own tool for a step of a script, which it has the feature for.
    fn to_native_call(&self, call: &ScriptCall) -> NativeToolCall;

    /// Fills in what a script cannot know, from the `results` of the calls of the last turn.
    fn fill_runtime_arguments(
        &self,
        call: NativeToolCall,
        _results: &HashMap<String, String>,
    ) -> NativeToolCall {
        call
    }

    /// The step of a script for a call of this tool: a portable one, if that makes the same call.
    fn to_script_call(&self, call: &ToolCallStart) -> ScriptCall {
        let own = NativeToolCall::new(&call.tool.name, call.input.clone());
        let makes_it = |portable: &ScriptCall| self.to_native_call(portable) == own;
        ScriptCall::portable_candidates(&call.tool, &call.input)
            .into_iter()
            .find(makes_it)
            .unwrap_or_else(|| ScriptAction::Tool(own).into())
    }

    /// The call that must come first, if the `result` of this one says that it lacked it.
    fn prerequisite_call(&self, _call: &NativeToolCall, _result: &str) -> Option<NativeToolCall> {
        None
    }

    fn classify_request(
        &self,
        request: &ModelRequestSummary<'_>,
        _scenario: &Scenario,
    ) -> ModelRequestPurpose {
        request
            .as_side_request()
            .unwrap_or(ModelRequestPurpose::Turn {
                session: String::new(),
                subagent: None,
            })
    }
}

/// What the scripted model sees of a request, in any API.
pub struct ModelRequestSummary<'a> {
    pub header: &'a dyn Fn(&str) -> Option<String>,
    pub offers_tools: bool,
    /// The answer must be JSON.
    pub wants_json: bool,
    /// What the user's side has said since the model last spoke, without the results of tools.
    pub latest_user_text: &'a str,
}

impl ModelRequestSummary<'_> {
    /// A request that offers no tools is for no turn.
    pub fn as_side_request(&self) -> Option<ModelRequestPurpose> {
        (!self.offers_tools).then_some(ModelRequestPurpose::SideRequest(if self.wants_json {
            "{}"
        } else {
            "Scripted."
        }))
    }
}

/// Why an agent makes a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModelRequestPurpose {
    /// For the next turn of a session, or of one of its subagents.
    Turn {
        session: String,
        subagent: Option<String>,
    },
    /// For something of its own, such as a title or a summary, which these words will do for.
    SideRequest(&'static str),
}
