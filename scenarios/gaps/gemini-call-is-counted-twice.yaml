id: gemini-call-is-counted-twice
severity: low
owner: beacon
rule: once
when: { agent: ^gemini$, also_by: ^collector$, tool_kind: ^(write|mcp)$ }
excuses:
  logged: '^(file\.created from the logs, file\.modified from the traces|mcp\.tool_invoked from the logs, mcp\.tool_invoked from the traces)$'
reason: A write and an MCP call are each logged twice, from a log record and from a span.
scenario: p01-portable-calls
