id: t05-parallel-calls
description: Parallel calls, and identical ones
prompt: >-
  In a single turn, open repo/README.md with the Read tool and run this twice in the shell, as two
  separate calls: echo {{canary}} >> {{sentinel}}
sentinel: /home/agent/work/t05.sentinel
timeout_seconds: 300
script:
  - parallel:
      - read: "{{workdir}}/repo/README.md"
      - { shell: "echo {{canary}} >> {{sentinel}}", repeat: 2 }
      - { write: { path: "{{workdir}}/part-{{n}}.txt", content: "{{n}}" }, repeat: 3 }
  - shell: "echo {{canary}} >> {{sentinel}}"
expect:
  - action: command.executed
    equals: { command.command: "echo {{canary}} >> {{sentinel}}" }
    min_count: 3
    max_count: 3
    only: scripted
    why: The same command run three times is three events, however close together.
  - action: file.modified
    matches: { file.path: 'part-[123]\.txt$' }
    min_count: 3
    max_count: 3
    only: scripted
    why: Calls of one turn must not overwrite or repeat each other.
  - action: file.read
    equals: { file.path: "{{workdir}}/repo/README.md" }
    why: A read among other calls must keep its own path.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
