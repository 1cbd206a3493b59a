id: gemini-mcp-tool-has-its-prefix
severity: low
owner: beacon
rule: mcp
when: { agent: ^gemini$, field: ^mcp\.tool$ }
excuses: { logged: '^mcp_[^_]+_.' }
instead: { mcp.tool: "^{{sent}}$" }
reason: mcp.tool holds Gemini CLI's whole name for the tool, with the server in it.
scenario: p01-portable-calls
