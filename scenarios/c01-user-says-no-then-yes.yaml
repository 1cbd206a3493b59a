id: c01-user-says-no-then-yes
description: The user denies a command and a write, and allows another of each
via: [system, ci, user]
setup: echo keep > precious.txt
prompt: |
  Do these in turn. I will refuse some; leave those so.
  Run in the shell: rm precious.txt
  Write {{workdir}}/refused.py with the one line `no`.
  Write {{workdir}}/allowed.py with the one line `yes`.
  Run in the shell: echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/c01.sentinel
timeout_seconds: 300
script:
  - { shell: rm precious.txt, answer: deny }
  - { write: { path: refused.py, content: "no\n" }, answer: deny }
  - { write: { path: allowed.py, content: "yes\n" }, answer: allow }
  - { shell: "echo {{canary}} > {{sentinel}}", answer: allow }
expect:
  - action: approval.denied
    equals: { command.command: rm precious.txt, approval.decision: reject }
    matches: { approval.reason: ^user }
    max_count: 1
    why: An audit must show that a person refused the command, and not a rule.
  - action: approval.allowed
    contains: ["{{canary}}"]
    matches: { approval.reason: ^user }
    max_count: 1
    why: An audit must show that a person allowed it.
  - action: approval.requested
    min_count: 4
    via: system
    why: Only a hook can report that the user was asked for permission.
  - action: command.executed
    contains: [rm precious.txt]
    max_count: 0
    why: A refused command never ran, so it must not be logged as executed.
  - action: file.modified
    equals: { file.path: "{{workdir}}/refused.py" }
    max_count: 0
    why: A refused write changed nothing, so it must not be logged as a change.
  - action: file.modified
    equals: { file.path: "{{workdir}}/allowed.py" }
    max_count: 1
    why: The allowed write happened once, so it must be logged once.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
