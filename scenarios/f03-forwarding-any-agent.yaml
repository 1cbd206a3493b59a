id: f03-forwarding-any-agent
description: Splunk and Falcon get each agent's session
via: user
forward: [splunk, falcon]
prompt: "Run this shell command: echo {{canary}} > {{sentinel}}"
sentinel: /home/agent/work/f03.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: What is forwarded must be in the local log too.
paths: [collector-builder/**, cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**]
