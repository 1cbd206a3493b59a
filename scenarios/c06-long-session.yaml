id: c06-long-session
description: A session that lasts longer than the interval at which telemetry is exported
prompt: |
  Run each line as its own shell command:
  sleep 11
  echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/c06.sentinel
timeout_seconds: 300
script:
  - shell: sleep 11
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: token.usage
    equals: { gen_ai.token.type: input }
    min_count: 2
    via: ci
    agents: claude
    why: Telemetry that is exported only at exit is lost if the job is killed.
  - action: command.executed
    contains: ["{{canary}}"]
    why: The last export must arrive as the earlier ones did.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**", cli/beacon/internal/ci/harness.go, "cli/beacon/internal/endpoint/harness/{harness,copilot,gemini}.go"]
