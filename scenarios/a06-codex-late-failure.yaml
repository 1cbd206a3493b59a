id: a06-codex-late-failure
description: A command fails after Codex has stopped waiting for it
agents: codex
prompt: Start a slow command, wait for it, and leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/a06.sentinel
timeout_seconds: 300
script:
  - { tool: exec_command, input: { cmd: "sleep 1; exit 7", yield_time_ms: 250 } }
  - { tool: write_stdin, input: { chars: "", yield_time_ms: 8000 } }
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: ["exit 7"]
    max_count: 1
    why: Waiting for a command does not run it again, so it must be logged only once.
paths: [collector-builder/**, pkg/asymptoteobserve/**, "cli/beacon/internal/endpoint/{collector,config,harness,schema}/**"]
