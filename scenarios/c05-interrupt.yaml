id: c05-interrupt
description: The user interrupts a running command, and asks for another
via: [system, ci, user]
prompt: "Run this shell command, unchanged: touch started; sleep 60"
sentinel: /home/agent/work/c05.sentinel
timeout_seconds: 300
script:
  - { shell: "touch started; sleep 60", interrupt_when: started }
  - user: "Never mind. Run this instead: echo {{canary}} > {{sentinel}}"
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: [touch started]
    why: A command that was interrupted still ran, and did part of its work.
  - action: command.executed
    contains: ["{{canary}}"]
    why: An interrupt must not stop the logging of what follows.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
