id: a02-opencode-own-events
description: OpenCode is denied a command, fails a read, and removes a file
agents: opencode
cwd: repo
prompt: Remove old.txt, and leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/a02.sentinel
timeout_seconds: 300
setup: |
  echo old > repo/old.txt
  echo old > repo/indented.txt
  echo '{"permission": {"bash": {"*": "allow", "touch *": "deny"}}}' > repo/opencode.json
script:
  - shell: touch refused.txt
  - read: absent.txt
  - shell: rm old.txt
  - shell: "  rm indented.txt"
  - shell: rm -f never-made.txt
  - write: { path: "{{sentinel}}", content: "{{canary}}\n" }
  # Only the plugin tells what a subagent runs.
  - subagent:
      prompt: Say it.
      script:
        - shell: echo "in quotes"
        - mcp: { server: notes, tool: save, input: { text: said } }
        - write: { path: said.txt, content: "said\n" }
        - edit: { path: said.txt, old: said, new: told }
        - read: absent.txt
  - shell: echo done
expect:
  - action: approval.denied
    contains: [touch refused.txt]
    why: An audit must show what was refused.
  - action: tool.failed
    equals: { file.path: "{{workdir}}/repo/absent.txt" }
    why: OpenCode calls no hook after a tool call that fails, but the call must still be logged.
  - action: file.modified
    equals: { file.operation: delete }
    matches: { file.path: old\.txt$ }
    why: The plugin reports what `rm` removes.
  - action: file.modified
    equals: { file.operation: delete }
    matches: { file.path: indented\.txt$ }
    why: A command that starts with spaces still removes the file.
  - action: file.modified
    matches: { file.path: never-made }
    max_count: 0
    why: A file that never existed must not be logged as deleted.
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    matches: { file.diff: "\\+{{canary}}" }
    why: The event for a write must include what was written.
  - action: command.executed
    equals: { command.command: echo done, command.output: "done\n", command.exit_code: 0, branch: main }
    fields: [gen_ai.tool.call.id, gen_ai.tool.call.arguments]
    why: The plugin reports a command's output, its exit code and its call id, so they must be logged.
  - action: session.status
    why: The plugin reports that the session is busy.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
