id: t07-burst
description: 200 tool calls, which overflow the collector's batches
agents: claude
prompt: >-
  In one turn, use the Write tool ten times, for {{workdir}}/burst/1.txt to 10.txt. Then run this shell
  command: echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/t07.sentinel
budget_usd: 2
timeout_seconds: 480
script:
  - parallel:
      - { write: { path: "{{workdir}}/burst/{{n}}.txt", content: "{{n}}" }, repeat: 100 }
  - parallel:
      - { shell: "echo burst {{n}}", repeat: 20 }
      - { read: "{{workdir}}/burst/{{n}}.txt", repeat: 79 }
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: file.modified
    matches: { file.path: '/burst/\d+\.txt$' }
    min_count: 100
    max_count: 100
    only: scripted
    why: No event may be lost or repeated where one batch ends and the next begins.
  - action: approval.allowed
    min_count: 200
    max_count: 200
    only: scripted
    why: Each of the 200 calls had one permission decision, so each must be logged once.
  - action: command.executed
    contains: ["{{canary}}"]
    why: The last call of a burst is the likeliest to be lost at shutdown.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**", cli/beacon/internal/endpoint/collector/collector.go]
