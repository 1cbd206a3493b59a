id: p03-burst
description: 130 writes in one turn, which overflow the collector's batch and the plugin's queue
agents: [codex, opencode, gemini, copilot]
via: [user]
prompt: "Write {{workdir}}/burst-1.txt to 130. Then run this shell command: echo {{canary}} > {{sentinel}}"
sentinel: /home/agent/work/p03.sentinel
timeout_seconds: 480
script:
  - parallel:
      - { write: { path: "{{workdir}}/burst-{{n}}.txt", content: "{{n}}" }, repeat: 130 }
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: file.modified
    matches: { file.path: '/burst-\d+\.txt$' }
    min_count: 130
    max_count: 130
    why: No event may be lost or repeated where one batch ends and the next begins.
  - action: command.executed
    contains: ["{{canary}}"]
    why: The last call of a burst is the likeliest to be lost at shutdown.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
