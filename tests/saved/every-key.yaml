# Every key of the first release. Later releases must go on reading this file as it is.
id: every-key
description: Every key, 日本語 included
platform: linux
prompt: "Run this shell command: echo {{canary}} > {{sentinel}}"
sentinel: "{{workdir}}/done.txt"
setup: |
  mkdir -p {{workdir}}/inner
tools: [Bash, Read, Agent]
disallowed_tools: WebFetch
cwd: inner
block_egress: yes
budget_usd: 0.5
timeout_seconds: 60
env: { LEVEL: 3 }
script:
  - tool: Bash
    input: { command: "echo {{n}} {{canary}} > {{sentinel}}" }
    repeat: 2
  - parallel: [{ tool: Read, input: { file_path: "{{sentinel}}" }, repeat: 2 }]
  - subagent: { description: Look, prompt: Look around, script: [{ say: Nothing here. }] }
  - say: Done.
expect:
  - &command
    action: command.executed
    contains: ["{{canary}}"]
    fields: [command.command]
    equals: { tool.name: Bash }
    matches: { command.command: "^echo " }
    min_count: 2
    max_count: 4
    after: prompt.submitted
    only: scripted
    known_gap: long-command-cut
    why: Rules need the command.
  - <<: *command
    action: tool.invoked
    optional: true
never_logged: [made-up-value]
detects: [curl-pipe-to-shell]
paths: ["cli/**"]
install:
  mode: system
  service: systemd
  expect_status_running: true
  expect_service_kind: systemd
  needs_real_systemd: true
  nss_only_user: true
  verify_unprivileged_uninstall_fails: true
  verify_uninstall: true
  verify_restart_on_reinstall: true
  verify_rollback_on_failed_reinstall: true
