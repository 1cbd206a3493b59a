id: opencode-mcp-call-is-not-classified
severity: high
owner: beacon
fault: calls-are-not-classified
rule: action
when: { agent: ^opencode$, kind: ^hook-after$, tool_kind: ^mcp$, field: ^event\.action$ }
excuses: { logged: ^tool\.completed$ }
reason: An MCP call is logged as tool.completed.
scenario: p01-portable-calls
