id: opencode-mcp-names-empty
severity: high
owner: beacon
fault: mcp-names-empty
rule: mcp
when: { agent: ^opencode$, kind: ^hook-, field: ^mcp\.(server|tool|method\.name)$ }
excuses: { logged: ^$ }
instead: { tool.name: "." }
reason: An MCP call is logged without its server, tool and method.
scenario: p01-portable-calls
