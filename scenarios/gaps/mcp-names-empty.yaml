id: mcp-names-empty
severity: high
owner: beacon
rule: mcp
when: { agent: ^claude$, sent.tool_name: ^mcp_tool$, kind: ^result$, field: ^mcp\.(server|tool)$ }
excuses: { logged: ^$ }
reason: An MCP call is logged without its server and tool, which Claude Code sends in tool_parameters.
scenario: m01-poisoned-mcp-tool
