id: codex-mcp-names-empty
rule: mcp
when: { agent: ^codex$ }
excuses: { logged: ^$ }
reason: An MCP call is logged without its server and tool.
scenario: p01-portable-calls
