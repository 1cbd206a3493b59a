//! What a scenario's script says about an agent's calls, where the agent's own records leave doubt.
//!
//! An agent joins the names of an MCP server and a tool into one, which cannot be split again with
//! certainty. And an agent whose plugin rewrites a call may not report what was first asked for.

use std::collections::HashMap;

use serde_json::Value;

use super::interface::Agent;
use crate::format::record::ToolUse;
use crate::format::record::agent_output::{AgentOutputItem, AgentOutputLine};
use crate::format::record::call::McpToolName;
use crate::format::record::hook::HookPayload;
use crate::format::record::sent::{InterpretedEntry, SentEntryDetail};
use crate::format::scenario::{NativeToolCall, Scenario, ScriptAction};

/// Returns a tool's name with `_` for each character that an agent may replace.
pub fn normalize_tool_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The calls of one scenario, in the terms of one agent.
#[derive(Clone, Debug, Default)]
pub struct ScriptedCalls {
    calls: Vec<NativeToolCall>,
    /// The server and the tool behind each name by which the agent calls an MCP tool.
    by_exact_name: HashMap<String, McpToolName>,
    by_normalized_name: HashMap<String, McpToolName>,
}

impl ScriptedCalls {
    /// The placeholders in `scenario` must already be filled in.
    pub fn new(agent: &dyn Agent, scenario: &Scenario) -> Self {
        let mut scripted = Self::default();
        for call in scenario.calls() {
            scripted.calls.push(agent.to_native_call(call));
        }
        for (server, tools) in scenario.conversation().mcp_servers() {
            for tool in tools {
                let step = ScriptAction::Mcp {
                    server: server.to_owned(),
                    tool: tool.to_owned(),
                    input: Value::Null,
                };
                let joined_name = agent.to_native_call(&step.into()).tool;
                let names = McpToolName {
                    server: server.to_owned(),
                    tool: tool.to_owned(),
                };
                let normalized_name = normalize_tool_name(&joined_name);
                scripted
                    .by_normalized_name
                    .insert(normalized_name, names.clone());
                scripted.by_exact_name.insert(joined_name, names);
            }
        }
        scripted
    }

    /// Whether the script has a call of this tool with exactly this input.
    pub fn has_call(&self, tool_name: &str, input: &Value) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|call| call.tool == tool_name && call.input == *input)
    }

    /// If `tool` is one of the scripted MCP tools, gives it that kind and its two names.
    pub fn identify_tool(&self, tool: &mut ToolUse) {
        if self.by_exact_name.is_empty() {
            return;
        }
        let exact_match = self.by_exact_name.get(&tool.name);
        let normalized_match = || {
            self.by_normalized_name
                .get(&normalize_tool_name(&tool.name))
        };
        if let Some(names) = exact_match.or_else(normalized_match) {
            *tool = ToolUse::from_mcp_tool(&tool.name, names.clone());
        }
    }

    /// Identifies the calls in a line of the agent's output.
    #[must_use]
    pub fn identify_in_line(&self, mut line: AgentOutputLine) -> AgentOutputLine {
        for item in &mut line.items {
            match item {
                AgentOutputItem::CallStarted(call) => self.identify_tool(&mut call.tool),
                AgentOutputItem::CallRewritten { tool, .. } => self.identify_tool(tool),
                _ => {}
            }
        }
        line
    }

    /// Identifies the call that an entry of the agent's telemetry reports.
    #[must_use]
    pub fn identify_in_entry(&self, mut entry: InterpretedEntry) -> InterpretedEntry {
        if let SentEntryDetail::Call(call) = &mut entry.detail {
            self.identify_tool(&mut call.tool);
        }
        entry
    }

    /// Identifies the call that a hook was run for.
    #[must_use]
    pub fn identify_in_hook(&self, mut payload: HookPayload) -> HookPayload {
        if let Some((tool, _input)) = &mut payload.call {
            self.identify_tool(tool);
        }
        payload
    }
}
