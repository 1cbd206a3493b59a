id: k06-sync
description: A sync logs the agent's session files correctly, and counts nothing twice
agents: claude
prompt: "Run this shell command, unchanged: echo {{canary}} | tee {{sentinel}}. Then read that file, and write k06.txt."
sentinel: /home/agent/work/k06.sentinel
timeout_seconds: 300
script:
  - think: The command comes first.
  - shell: "echo {{canary}} | tee {{sentinel}}"
  - read: "{{sentinel}}"
  - write: { path: k06.txt, content: done }
  - say: The file holds {{canary}}.
after:
  - sync: true
    why: A sync is the only way to log sessions that ran without Beacon.
  - sync: true
    why: A timer repeats the sync, so a second one must add nothing.
  - beacon: token-usage --log-path {{log}} --json
    why: Tokens that appear both in telemetry and in the session files must be counted once.
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    max_count: 1
    why: One prompt counts once, however many sources report it.
  - action: command.executed
    contains: ["tee"]
    max_count: 1
    only: scripted
    why: One command counts once, however many sources report it.
paths: ["cli/beacon/cmd/endpoint_{claude,backfill}*.go", cli/beacon/internal/claudesession/**]
