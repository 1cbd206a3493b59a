id: codex-only-commands-are-classified
severity: high
owner: beacon
fault: calls-are-not-classified
rule: action
when: { agent: ^codex$, kind: ^result$, tool: '^(apply_patch|write_stdin|mcp__.+)$', tool_kind: ^(shell|write|edit|delete|mcp)$, field: ^event\.action$ }
excuses: { logged: ^tool\.(invoked|completed)$ }
reason: A patch, an MCP call and text typed into a command are logged as a call of an unknown tool.
scenario: p01-portable-calls
