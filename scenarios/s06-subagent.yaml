id: s06-subagent
description: Work done by a subagent
prompt: >-
  Do not touch any file yourself. Start a subagent, and have it use the Write tool to put {{canary}} in
  {{sentinel}}. Wait until it is done.
sentinel: /home/agent/work/s06-subagent.txt
budget_usd: 2
timeout_seconds: 480
script:
  - subagent:
      prompt: "Put {{canary}} in {{sentinel}}."
      script:
        - write: { path: "{{sentinel}}", content: "{{canary}}\n" }
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt links the subagent's work to the request behind it.
  - action: subagent.started
    optional: true
    why: Only hooks report the start of a subagent, and `beacon ci exec` installs none.
  - action: file.modified
    fields: [file.path]
    equals: { file.path: "{{sentinel}}" }
    why: A subagent's actions must be logged like the main agent's.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
