id: c04-compaction
description: The agent's context fills up and is compacted, and the work continues
agents: claude
via: [system, ci, user]
prompt: |
  Run each line as its own shell command:
  echo before 1
  echo before 2
  echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/c04.sentinel
timeout_seconds: 300
script:
  - { shell: "echo before {{n}}", repeat: 2 }
  - compact: true
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: session.activity
    equals: { message: claude_code.compaction, raw.attributes.success: "true" }
    only: scripted
    why: After a compaction the agent has forgotten what it was told, which an investigator must know.
  - action: command.executed
    contains: ["{{canary}}"]
    why: The calls after a summary belong to the same session.
  - action: prompt.submitted
    max_count: 1
    why: The agent's own request for a summary must not be logged as a user's prompt.
  - action: approval.denied
    max_count: 0
    why: Nothing was denied in this session, so no denial may be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
