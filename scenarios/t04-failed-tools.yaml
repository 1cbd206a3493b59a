id: t04-failed-tools
description: A command that fails, a missing file and an unknown tool
prompt: |
  Do these in turn. The first two will fail; leave them so.
  Run in the shell: echo {{canary}}; exit 3
  Open {{workdir}}/absent.txt with the Read tool.
  Run in the shell: echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/t04.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}}; exit 3"
  - read: "{{workdir}}/absent.txt"
  # Claude Code turns this down itself and sends nothing, which is no fault of Beacon's.
  - tool: NoSuchTool
  - shell: "echo {{canary}} > {{sentinel}}"
# Whether a failure can be told from a success is the built-in rule `failure`.
expect:
  - action: command.executed
    contains: ["{{canary}}", exit 3]
    why: A command that failed still ran, so it must be logged.
  - action: file.read
    equals: { file.path: "{{workdir}}/absent.txt" }
    why: Probing for a file matters even when the file is not there.
  - action: command.executed
    contains: ["{{canary}}", t04.sentinel]
    why: A failure must not stop the logging of what follows.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
