id: p02-resume
description: A new process continues the session, for every agent
prompt: "Run this shell command: echo first"
sentinel: /home/agent/work/p02.sentinel
timeout_seconds: 300
script:
  - shell: echo first
  - resume: "Now run this one: echo {{canary}} > {{sentinel}}"
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt of a later process must be logged too.
  - action: command.executed
    contains: ["{{canary}}"]
    why: Capture must go on in the new process.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
