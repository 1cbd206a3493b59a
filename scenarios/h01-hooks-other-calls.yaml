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
    why: Only a hook can report the data that is sent out through MCP.
  # The rule `failure` requires the command's event to show that it failed, by its action or its exit code.
  - action: tool.invoked
    contains: [exit 3]
    equals: { branch: main }
    needs_hooks: true
    why: A hook's event must name the git branch on which a command runs.
  - action: tool.failed
    contains: [absent.txt]
    equals: { branch: main }
    needs_hooks: true
    why: The event for a failed call must say that it failed, and name the git branch.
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
    why: A refused command never ran, so it must not be logged as executed.
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    max_count: 1
    why: A subagent's actions must be logged like the main agent's.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
