id: s05-repo-task
description: A read, an edit and a command in a git repository
cwd: repo
prompt: >-
  Look at this repository's README.md with the Read tool. With the Edit tool, give it a line that says
  {{canary}}. Finish by running git status --short.
sentinel: /home/agent/work/repo/README.md
budget_usd: 1.5
timeout_seconds: 420
script:
  - read: "{{sentinel}}"
  - edit: { path: "{{sentinel}}", old: "to work in.", new: "to work in.\n{{canary}}" }
  - shell: git status --short
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt links the steps to the request behind them.
  - action: token.usage
    fields: [gen_ai.usage.input_tokens]
    agents: claude
    why: A session of several turns must still report its usage.
  - action: file.read
    fields: [file.path]
    equals: { file.path: "{{sentinel}}" }
    why: The log must say which file was read.
  - action: file.modified
    fields: [file.path]
    equals: { file.path: "{{sentinel}}", file.operation: modify }
    after: file.read
    why: An edit must not be mistaken for a read, or for a new file.
  - action: command.executed
    fields: [command.command]
    matches: { command.command: git status }
    after: file.modified
    why: Rules that follow a sequence need the steps in their order.
  - action: tool.invoked
    fields: [repository]
    optional: true
    why: Only hooks report the repository, and `beacon ci exec` installs none.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
