id: k01-doctor-and-repair
description: Doctor detects a broken install, repair fixes it, and the user's own settings survive
agents: claude
install:
  mode: system
  service: none
  umask: "077"
  verify_uninstall: true
  settings:
    .claude/settings.json: |
      {
        "env": { "MY_OWN": "kept" },
        "permissions": { "deny": ["WebSearch"] },
        "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "true my own hook" }] }] },
        "someFutureKey": { "nested": [1, "two"] }
      }
before:
  - again: configure
  - damage: remove-hooks
  - damage: remove-telemetry
  - damage: stop-collector
  - again: repair
prompt: "Run this shell command, unchanged: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/k01.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
after:
  - beacon: endpoint inventory --system --json
    as: root
    equals: { harnesses.*.name: claude_code }
    why: An inventory that misses an installed agent hides it from whoever audits the machine.
  - beacon: endpoint config validate --system
    as: root
    why: A repair must leave settings that Beacon itself accepts.
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: After a repair, the next session must be captured.
  - action: session.started
    why: Only a hook logs this. Even under a strict umask, the user's hooks must be able to write the log.
paths: [cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**, cli/beacon-hooks/**]
