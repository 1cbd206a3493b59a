//! What the scripted model reads in an agent's request, whichever API that uses.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::agent::normalize_tool_name;
use crate::format::record::json::array_items;

/// The messages and the tools of one request.
#[derive(Default)]
pub struct RequestContent {
    pub model: String,
    /// The text with which the conversation began. It shows which subagent is speaking.
    pub opening_text: String,
    pub message_count: usize,
    /// The results of the calls in the model's previous turn, by call id.
    pub tool_results: HashMap<String, String>,
    /// The calls among those whose results are marked as errors. Not every API has such a mark.
    pub failed_call_ids: HashSet<String>,
    pub offered_tools: Vec<OfferedTool>,
}

/// A tool that the model may call.
pub struct OfferedTool {
    pub name: String,
    pub required_arguments: Vec<String>,
}

impl OfferedTool {
    /// `input_schema` is the JSON Schema of the tool's arguments.
    pub fn new(name: &Value, input_schema: &Value) -> Self {
        let required = array_items(&input_schema["required"]).iter();
        Self {
            name: name.as_str().unwrap_or_default().to_owned(),
            required_arguments: required
                .filter_map(Value::as_str)
                .map(str::to_owned)
                .collect(),
        }
    }
}

impl RequestContent {
    /// Returns the tool with this name, or else one in whose name the agent has replaced characters.
    pub fn find_tool(&self, name: &str) -> Option<&OfferedTool> {
        let mut tools = self.offered_tools.iter();
        let normalized_name = normalize_tool_name(name);
        let exact_match = tools.clone().find(|tool| tool.name == name);
        exact_match
            .or_else(|| tools.find(|tool| normalize_tool_name(&tool.name) == normalized_name))
    }

    /// Whether the model can search for more tools, so that it may call one that is not listed.
    pub fn has_unlisted_tools(&self) -> bool {
        let mut names = self
            .offered_tools
            .iter()
            .map(|tool| tool.name.to_lowercase());
        names.any(|name| name.replace('_', "").starts_with("toolsearch"))
    }
}
