id: k02-unfriendly-host
description: An upgrade with awkward paths, other ports, a port that is taken and broken settings
agents: claude
install:
  mode: system
  service: none
  folder: /opt/Béacon's tools
  log_path: /var/log/Béacon logs/журнал 1.jsonl
  ports: { grpc: 14317, http: 14318 }
  port_taken: true
  upgrade_from: self
  args: [--include-codex-spans]
  settings:
    .claude/settings.json: '{ "env": { "MY_OWN": "a brace is missing" }'
before:
  - again: install
prompt: "Run this shell command, unchanged: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/k02.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
after:
  - beacon: token-usage --system --json
    as: root
    why: Reports must find a log that is not in the usual place.
expect:
  - action: token.usage
    why: Only the collector logs this, so it proves that the agent uses the custom ports.
  - action: session.started
    why: Only a hook logs this, so it proves that the hook's command works with the awkward log path.
  - action: telemetry.enabled
    min_count: 3
    why: Each install logs one such event, so the count proves that the upgrade kept the log.
paths: [cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**, cli/beacon-hooks/**]
