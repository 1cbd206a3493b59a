//! What Gemini CLI's output and its telemetry have in common about tool calls.

use serde_json::Value;

use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::agent_file::AgentTools;

/// The error type that Gemini CLI reports for a call that a policy forbids.
pub const POLICY_DENIED_ERROR: &str = "policy_violation";

/// Describes a call in agent-independent terms, given the tool's name and its JSON input.
pub fn parse_tool_use(tools: &AgentTools, name: &str, input: &Value) -> ToolUse {
    let mut tool_use = tools.describe_call(name, input);
    // Gemini CLI reserves this prefix. Where the server's name ends, only the script can say.
    if name.starts_with("mcp_") {
        tool_use.kind = ToolKind::Mcp;
    }
    tool_use
}
