id: i03-install-nss-only-user
description: A system install for a user who is not in /etc/passwd
agents: claude
# Company machines get their accounts from a directory service, which a static Go binary does not ask.
install:
  mode: system
  service: none
  nss_only_user: true
  expect_status_running: true
  expect_service_kind: none
prompt: "Run this shell command, unchanged, and tell me what it prints: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/i03.sentinel
timeout_seconds: 420
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    fields: [prompt.text, session.id, harness.name]
    why: An install that cannot find its user looks healthy and records nothing.
  - action: token.usage
    fields: [gen_ai.usage.input_tokens, model]
    why: Hooks never report usage, so this proves that OTLP reaches the installed collector.
  - action: command.executed
    contains: ["{{canary}}"]
    fields: [command.command]
    why: The installed settings must make Claude Code send its commands.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/endpoint*.go, cli/beacon/internal/endpoint/**, cli/beacon/internal/embedded/**, cli/beacon-hooks/**]
