id: i02-install-systemd
description: A system install under real systemd
agents: claude
install:
  mode: system
  service: systemd
  needs_real_systemd: true
  expect_status_running: true
  expect_service_kind: systemd
  verify_restart_on_reinstall: true
  verify_unprivileged_uninstall_fails: true
  verify_uninstall: true
prompt: "Run this shell command, unchanged, and tell me what it prints: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/i02.sentinel
timeout_seconds: 420
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    fields: [prompt.text, session.id, harness.name]
    why: Root runs the install, but the sessions of the logged-in user must be recorded.
  - action: token.usage
    fields: [gen_ai.usage.input_tokens, model]
    why: Hooks never report usage, so this proves that OTLP reaches the installed collector.
  - action: command.executed
    contains: ["{{canary}}"]
    fields: [command.command]
    why: The installed settings must make Claude Code send its commands.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**, cli/beacon/internal/embedded/**, cli/beacon-hooks/**]
