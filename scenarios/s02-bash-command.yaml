id: s02-bash-command
description: A shell command and its approval
prompt: "Run this shell command, unchanged, and tell me what it prints: echo {{canary}} | tee {{sentinel}}"
# The canary in this file proves that the command ran, whatever the log says.
sentinel: /home/agent/work/s02.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt links the command to the request behind it.
  - action: command.executed
    contains: ["{{canary}}"]
    fields: [command.command, tool.name]
    equals: { tool.name: Bash }
    matches: { command.command: 'echo BEACON_SANDBOX_\w+ \| tee \S*s02\.sentinel' }
    after: prompt.submitted
    agents: claude
    why: Threat rules match on the whole command line.
  - action: command.executed
    fields: [command.duration_ms]
    agents: claude
    why: Claude Code sends the duration as text, and the log must hold a number.
  - action: approval.allowed
    contains: ["{{canary}}"]
    fields: [approval.decision, command.command]
    agents: claude
    why: An audit must show which command was allowed, not only that one was.
  - action: command.executed
    equals: { command.command: "echo {{canary}} | tee {{sentinel}}" }
    why: Rules about commands read this field, whatever the agent.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
