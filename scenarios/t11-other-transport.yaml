id: t11-other-transport
description: Telemetry over HTTP with gzip, and metrics as running totals
agents: claude
# A company's own OpenTelemetry settings may override those that Beacon gives the agent.
# An install writes Beacon's into the user's settings, which only the project's outrank.
setup: |
  mkdir .claude
  cat > .claude/settings.json <<'END'
  {"env": {
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318",
    "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "cumulative"
  }}
  END
env: { OTEL_METRIC_EXPORT_INTERVAL: "500" }
prompt: "Run this shell command, unchanged: sleep 1; echo {{canary}} > {{sentinel}}"
sentinel: /home/agent/work/t11.sentinel
timeout_seconds: 300
script:
  - shell: "sleep 1; echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: The collector's HTTP port must work as its gRPC port does.
  - action: token.usage
    equals: { raw.metric_temporality: Cumulative }
    why: Running totals can be turned into increments only if the log marks them as running totals.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
