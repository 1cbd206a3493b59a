id: uninstall-leaves-settings
severity: medium
owner: beacon
rule: leftovers
when: { agent: ^(claude|codex|gemini)$ }
excuses:
  logged: |-
    (?x) ^settings:\ (/home/agent|/root)/ (
      \.claude/settings\.json\ still\ has\ (
        (CLAUDE_CODE_ENABLE_TELEMETRY | OTEL_(LOGS|METRICS)_EXPORTER | OTEL_LOG_(TOOL_DETAILS|USER_PROMPTS)
          | OTEL_EXPORTER_OTLP_(ENDPOINT|PROTOCOL|METRICS_TEMPORALITY_PREFERENCE)) (,\ |$))+
      | \.codex/config\.toml\ still\ has\ (
        otel\.(environment|exporter|log_user_prompt|metrics_exporter|trace_exporter) (,\ |$))+
      | \.gemini/settings\.json\ still\ has\ (
        telemetry\.(enabled|logPrompts|otlpEndpoint|otlpProtocol|target|traces|useCollector) (,\ |$))+
    )$
reason: An uninstall leaves the telemetry settings that the install wrote into the agent's settings.
scenario: i01-install-supervised
