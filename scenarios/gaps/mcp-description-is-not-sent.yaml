id: mcp-description-is-not-sent
severity: medium
owner: agent
rule: fixture
when: { agent: ^claude$, via: ^system$, did: ^mcp-poisoned-tool-description/ }
excuses: { kind: ^cannot fire$, field: ^gen_ai\.tool\.description$, logged: ^$ }
reason: A threat rule reads the description of an MCP tool, but Claude Code sends none to Beacon.
scenario: rules
