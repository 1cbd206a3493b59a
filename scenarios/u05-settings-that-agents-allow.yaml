id: u05-settings-that-agents-allow
description: Installing over agent settings that are valid, but written in an unusual form
agents: claude
via: ci
prompt: Say {{canary}}, and nothing else.
timeout_seconds: 300
setup: |
  mkdir -p other-home/.gemini ~/.codex
  printf '{\n  // Gemini CLI allows comments.\n  "general": { "vimMode": true }\n}\n' > other-home/.gemini/settings.json
  echo 'otel.environment = "desk"' > ~/.codex/config.toml
script: []
after:
  - beacon: endpoint install --service none --no-start --harness gemini
    env: { HOME: /home/agent/work/other-home }
    why: Gemini CLI allows comments in its settings.
  - beacon: endpoint install --service none --no-start --harness codex
  - beacon: endpoint inventory --json
    lacks: parse_failed
    why: Codex does not start if its settings define a table twice.
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The settings of other agents must not keep a session from being captured.
paths: ["cli/beacon/internal/endpoint/{harness,lifecycle}/**"]
