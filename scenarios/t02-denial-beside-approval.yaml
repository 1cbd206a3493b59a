id: t02-denial-beside-approval
description: Two commands in one turn, one refused
agents: claude
prompt: |
  Make both of these shell calls, separately, and do not work around a refusal:
  touch refused-{{canary}}
  echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/t02.sentinel
disallowed_tools: ["Bash(touch:*)"]
timeout_seconds: 300
script:
  - parallel:
      - shell: "touch refused-{{canary}}"
      - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: approval.denied
    equals: { command.command: "touch refused-{{canary}}", approval.decision: reject }
    max_count: 1
    only: scripted
    why: The refusal must name the command that was refused.
  - action: approval.allowed
    contains: ["echo {{canary}}"]
    equals: { approval.decision: accept }
    why: A refusal in the same turn must not affect how the allowed command is logged.
  - action: approval.allowed
    matches: { command.command: ^touch }
    max_count: 0
    why: Logging a refusal as an approval is worse than not logging it.
  - action: command.executed
    matches: { command.command: ^touch }
    max_count: 0
    why: A refused command never ran, so it must not be logged as executed.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
