id: p04-exit-forms
description: Commands whose output could be mistaken for their exit status
prompt: Run some shell commands, and then leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/p04.sentinel
timeout_seconds: 300
budget_usd: 0
script:
  - shell: "sleep 1 >/dev/null 2>&1 & exit 3"
  - shell: "echo 'Exit Code: 7'"
  - shell: echo 2 tests failed
  - mcp: { server: team_notes, tool: save-draft, input: { text: hello } }
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: mcp.tool_invoked
    equals: { mcp.server: team_notes }
    why: A threat rule about one MCP server needs the server's full name.
paths: [collector-builder/**, pkg/asymptoteobserve/**, "cli/beacon/internal/endpoint/{collector,config,harness,schema}/**"]
