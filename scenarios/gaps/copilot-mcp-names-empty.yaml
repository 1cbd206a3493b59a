id: copilot-mcp-names-empty
rule: mcp
when: { agent: ^copilot$ }
excuses: { logged: ^$ }
reason: An MCP call is logged without its server and tool.
scenario: p01-portable-calls
