id: u01-claude-own-settings
description: The user has a hook, a collector of their own, and an app that exports telemetry
agents: claude
via: system
install:
  mode: system
  service: none
  settings:
    .claude/settings.json: |
      {
        "env": { "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9318", "MY_OWN": "kept" },
        "hooks": { "PostToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "true", "async": true }] }] }
      }
prompt: Run app.py, and leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/u01.sentinel
timeout_seconds: 300
setup: |
  cat > app.py <<'END'
  import json, time, urllib.request
  record = {"timeUnixNano": str(time.time_ns()), "body": {"stringValue": "order placed"} }
  resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "web-shop"} }]}
  body = json.dumps({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]})
  urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:4318/v1/logs", body.encode(), {"content-type": "application/json"}))
  END
script:
  - shell: "python3 app.py && echo {{canary}} > {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: An install must point the agent's telemetry at Beacon's collector, in place of the user's own.
paths: [cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{harness,hooks,schema}/**"]
