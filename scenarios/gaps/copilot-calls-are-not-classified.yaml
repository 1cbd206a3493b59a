id: copilot-calls-are-not-classified
severity: high
owner: by_design
fault: calls-are-not-classified
rule: action
when: { agent: ^copilot$, kind: ^result$, tool_kind: ^(shell|read|write|edit|mcp)$, field: ^event\.action$ }
excuses: { logged: ^tool\.invoked$ }
reason: A command, a read, a write and an MCP call are all logged as tool.invoked.
scenario: s02-bash-command
