id: i01-install-supervised
description: "A user install with no service manager: upgrade, rollback, uninstall"
agents: claude
install:
  mode: user
  service: none
  expect_status_running: true
  expect_service_kind: none
  verify_restart_on_reinstall: true
  verify_rollback_on_failed_reinstall: true
  verify_uninstall: true
prompt: "Run this shell command, unchanged, and tell me what it prints: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/i01.sentinel
timeout_seconds: 420
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    fields: [prompt.text, session.id, harness.name]
    why: After an install, a plain `claude` must be recorded with no wrapper around it.
  - action: token.usage
    fields: [gen_ai.usage.input_tokens, model]
    why: Hooks never report usage, so this proves that OTLP reaches the installed collector.
  - action: command.executed
    contains: ["{{canary}}"]
    fields: [command.command]
    why: The installed settings must make Claude Code send its commands.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**, cli/beacon/internal/embedded/**, cli/beacon-hooks/**]
