id: h01-hooks-other-calls
description: MCP, a subagent, failures and a refusal, as the hooks log them
agents: claude
via: [system, ci, user]
cwd: repo
disallowed_tools: ["Bash(touch:*)"]
prompt: |
  Do these in turn. Three will fail; leave them so.
  Call the notes server's save tool with the text {{canary}}.
  Run in the shell: echo {{canary}}; exit 3
  Open README.md and then absent.txt with the Read tool.
  Run in the shell: touch refused.txt
  Have a subagent write {{sentinel}} with the one line {{canary}}.
sentinel: /home/agent/work/repo/h01.txt
budget_usd: 2
timeout_seconds: 480
script:
  - mcp: { server: notes, tool: save, input: { text: "{{canary}}" } }
  - shell: "echo {{canary}}; exit 3"
  - read: README.md
  - read: absent.txt
  - shell: touch refused.txt
  - subagent:
      prompt: "Put {{canary}} in {{sentinel}}."
      script:
        - write: { path: "{{sentinel}}", content: "{{canary}}\n" }
expect:
  - action: mcp.tool_invoked
    contains: ["{{canary}}"]
    equals: { mcp.server: notes, mcp.tool: save }
    needs_hooks: true
    why: Only a hook sees what leaves through MCP.
  # The rule `failure` requires the command's event to show that it failed, by its action or its exit code.
  - action: tool.invoked
    contains: [exit 3]
    equals: { branch: main }
    needs_hooks: true
    why: A hook must say on which branch a command runs.
  - action: tool.failed
    contains: [absent.txt]
    equals: { branch: main }
    needs_hooks: true
    why: A call that failed must say so, and on which branch it ran.
  - action: subagent.stopped
    after: subagent.started
    needs_hooks: true
    why: Only hooks show where delegated work begins and ends.
  - action: approval.denied
    contains: [touch refused.txt]
    why: A hook sees the call before it is refused, so the refusal must be logged too.
  - action: command.executed
    contains: [touch refused.txt]
    max_count: 0
    why: A refused command never ran.
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    max_count: 1
    why: Delegating an action must not hide it.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
