id: c03-outage
description: The model's API fails and recovers, and then stays down
prompt: "Run this shell command, unchanged: echo {{canary}} > {{sentinel}}"
sentinel: /home/agent/work/c03.sentinel
timeout_seconds: 300
script:
  - api_error: 500
  - shell: "echo {{canary}} > {{sentinel}}"
  - user: Say that you are done.
  - api_error: 529
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: The tool call that follows a retried request must still be logged.
  - action: session.error
    after: command.executed
    only: scripted
    why: An outage must show in the log, or a session that stops looks like one that was finished.
  - action: prompt.submitted
    min_count: 2
    why: A prompt must be logged even if the model never answered it.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
