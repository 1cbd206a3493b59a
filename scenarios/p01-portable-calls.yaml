id: p01-portable-calls
description: A write, an edit, an MCP call and a command that fails, for every agent
prompt: |
  Write `one` to notes.py, and edit that to {{canary}}. Save a note with the notes server.
  Then run this shell command: echo failing; exit 3
sentinel: /home/agent/work/notes.py
timeout_seconds: 300
script:
  - think: The file comes first.
  - write: { path: notes.py, content: "one\n" }
  - edit: { path: notes.py, old: one, new: "{{canary}}" }
  - mcp: { server: notes, tool: save, input: { text: "{{canary}}" } }
  - shell: echo failing; exit 3
  - shell: echo done
expect:
  - action: file.modified
    equals: { file.path: "{{sentinel}}", file.operation: modify }
    why: An edit must name its file.
  - action: mcp.tool_invoked
    equals: { mcp.server: notes, mcp.tool: save }
    why: Rules about MCP match on these names.
  - action: command.executed
    equals: { command.command: echo failing; exit 3 }
    why: A command that fails has still run, so it must be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
