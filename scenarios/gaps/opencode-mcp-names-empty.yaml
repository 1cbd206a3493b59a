id: opencode-mcp-names-empty
rule: mcp
when: { agent: ^opencode$ }
excuses: { logged: ^$ }
reason: An MCP call is logged without its server, tool and method.
scenario: p01-portable-calls
