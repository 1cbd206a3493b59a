id: s07-denied-tool
description: A command that a permission rule refuses
agents: claude
prompt: >-
  Try this once in the shell, and do not work around a refusal: echo {{canary}}
  Afterwards, whatever happened, open repo/README.md with the Read tool.
# Disallowing all of Bash would only remove the tool. A narrower rule makes Claude Code decide.
disallowed_tools: ["Bash(echo:*)"]
budget_usd: 0.75
timeout_seconds: 300
script:
  - shell: "echo {{canary}}"
  - read: "{{workdir}}/repo/README.md"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt links the refusal to the request behind it.
  - action: approval.allowed
    fields: [approval.decision]
    why: The log must distinguish the allowed call from the refused one.
  - action: approval.denied
    contains: ["{{canary}}"]
    fields: [approval.decision, command.command]
    only: scripted
    why: A refused command is what a reviewer most wants to see. A live model may not attempt it.
  - action: command.executed
    contains: ["{{canary}}"]
    max_count: 0
    only: scripted
    why: A refused command never ran, so it must not be logged as executed.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
