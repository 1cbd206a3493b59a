//! The values of `event.action`, the field that says what an event in Beacon's log reports.

/// Returns the part of an action before its first dot, such as `file` for `file.read`.
pub fn action_family(action: &str) -> &str {
    action.split('.').next().unwrap_or_default()
}

/// Whether only a tool call can cause this action.
pub fn is_tool_action(action: &str) -> bool {
    let is_in_tool_family = matches!(
        action_family(action),
        "tool" | "command" | "file" | "approval" | "subagent"
    );
    is_in_tool_family || action == "mcp.tool_invoked"
}

/// Whether Beacon logs this action about its own install or commands, rather than about an agent's
/// activity. "Endpoint" is Beacon's word for the machine that it is installed on.
pub fn is_endpoint_action(action: &str) -> bool {
    let is_in_endpoint_family = matches!(
        action_family(action),
        "telemetry" | "inventory" | "installation" | "endpoint"
    );
    is_in_endpoint_family || action == "agent.detected"
}
