id: f01-forwarding
description: Splunk and Falcon get what was logged, after an outage
agents: claude
install: { mode: user, service: none }
forward: [splunk, falcon]
forward_outage: 1
prompt: "Run these two shell commands, unchanged: `echo {{canary}} | tee {{sentinel}}` and `true api_key=made-up-forwarded-1111`"
sentinel: /home/agent/work/f01.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
  - shell: "true api_key=made-up-forwarded-1111"
never_logged: [made-up-forwarded-1111]
before:
  - again: repair
  - damage: remove-telemetry
  - again: install
after:
  - beacon: endpoint config show
    contains: [splunk, falcon]
    why: The output must show the destinations, but not their access tokens.
  - beacon: endpoint bundle-diagnostics --output bundle
    why: A bundle is sent to other people, so it must hold no token and no secret.
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: The local log must stay complete while a destination is down.
paths: [collector-builder/**, cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**]
