id: a01-codex-own-tools
description: Codex patches files, types into a running command, and has one command refused
agents: codex
prompt: Leave {{canary}} in {{sentinel}} by typing into a shell.
sentinel: /home/agent/work/a01.sentinel
timeout_seconds: 300
setup: echo old > old.txt
script:
  - tool: apply_patch
    input: "*** Begin Patch\n*** Delete File: {{workdir}}/old.txt\n*** End Patch"
  - tool: apply_patch
    input: "*** Begin Patch\n*** Update File: {{workdir}}/absent.txt\n@@\n-one\n+two\n*** End Patch"
  # Codex's own policy forbids a forced removal.
  - shell: rm -f never-made.txt
  - { tool: exec_command, input: { cmd: sh, tty: true, yield_time_ms: 250 } }
  - { tool: write_stdin, input: { chars: "echo {{canary}} > {{sentinel}}; exit\n", yield_time_ms: 5000 } }
expect:
  - action: file.modified
    equals: { file.path: "{{workdir}}/old.txt", file.operation: delete }
    why: A patch that deletes a file must name it.
  - action: approval.denied
    contains: [never-made.txt]
    why: An audit must show what was refused.
  - action: command.executed
    contains: [never-made.txt]
    max_count: 0
    why: A refused command never ran, so it must not be logged as executed.
  - action: command.executed
    matches: { command.command: "echo {{canary}}" }
    why: Text typed into a running shell is executed like any command, and threat rules must see it.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
