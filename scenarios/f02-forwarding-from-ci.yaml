id: f02-forwarding-from-ci
description: A CI job forwards its events before it ends
agents: claude
via: ci
forward: falcon
prompt: "Run this shell command, unchanged: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/f02.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
after:
  - beacon: ci exec --require-telemetry=false --log-path other.jsonl --forward splunk --forward-endpoint http://127.0.0.1:9 -- env
    env: { BEACON_CI_SPLUNK_HEC_TOKEN: made-up-token-for-the-job }
    contains: OTEL_
    lacks: made-up-token-for-the-job
    why: The agent must not be given the access token of the destination that its events go to.
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: Forwarding must leave the local log as it is.
paths: [collector-builder/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config}/**"]
