id: opencode-mcp-call-is-classified-by-its-name
severity: medium
owner: beacon
rule: action
when: { agent: ^opencode$, kind: ^hook-after$, tool_kind: ^mcp$, tool: '(^|_)read(_|$)' }
excuses: { field: ^event\.action$, logged: ^file\.read$ }
reason: An MCP tool with `read` in its name is logged as a file that was read.
scenario: e01-edges
