id: codex-mcp-names-empty
severity: high
owner: beacon
fault: mcp-names-empty
rule: mcp
when: { agent: ^codex$, kind: ^result$, field: ^mcp\.(server|tool)$ }
excuses: { logged: ^$ }
instead: { tool.name: "." }
reason: An MCP call is logged without its server and tool.
scenario: p01-portable-calls
