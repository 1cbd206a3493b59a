id: k05-commands-in-trouble
description: Default flags, a config that the user has edited, and commands that run into errors
agents: claude
via: ci
prompt: Say {{canary}}, and nothing else.
timeout_seconds: 300
setup: |
  mkdir -p ~/.beacon/endpoint ~/.claude && cd ~/.beacon/endpoint
  echo '{ "env": { "MY_OWN": "in the inventory" } }' > ~/.claude/settings.json
  echo '{}' > locked.jsonl && chmod 400 locked.jsonl
  printf 'receivers: {}\n' > otelcol.yaml
  cat > config.json <<END
  { "user_mode": true, "log_path": "$PWD/mine.jsonl", "inventory_heartbeat": { "include_contents": true },
    "auto_update": { "mode": "check-only" },
    "collector": { "binary_path": "/no/such/collector", "config_path": "$PWD/otelcol.yaml", "grpc_port": 4317, "http_port": 4318 } }
  END
script: []
after:
  - beacon: endpoint install --dry-run
    contains: claude
    why: With no flag, an install must configure Claude Code.
  - beacon: endpoint discover --json
    equals: { "*.name": claude_code }
    lacks: '"detected":false'
    why: Without `--all`, only the agents that are installed are listed.
  - beacon: endpoint inventory --json
    contains: in the inventory
    why: The config asks for the contents of the agents' settings, so they must be included.
  - beacon: endpoint test-event --json --log-path /proc/no/such.jsonl
    exit: 1
    matches: { stderr: not writable }
    why: If the test event cannot be written, the command must say so.
  - beacon: endpoint bundle-diagnostics --include-event-summaries --output empty
    creates: [empty/status.json, empty/event-summaries.json]
    why: A bundle must contain the requested files, even before anything is logged.
  - beacon: endpoint doctor --json --log-path /home/agent/.beacon/endpoint/locked.jsonl
    exit: 1
    matches: { checks.*.action: ^chmod }
    why: If the log is not writable, the suggested fix must be one that works.
  - beacon: endpoint doctor --fix --json --log-path /home/agent/other.jsonl
    exit: 1
    why: A fix that cannot find its collector must fail.
  - beacon: endpoint config show
    contains: mine.jsonl
    why: A fix that failed must leave the config as it was.
  - beacon: endpoint install --service none --no-start --harness claude
  - beacon: endpoint config show
    contains: check-only
    why: An install must keep the user's choice about updates.
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: A broken install must not keep a CI session from being captured.
paths: [cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**]
