id: a04-copilot-own-tools
description: Copilot CLI fails a read, and searches for files
agents: copilot
prompt: Leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/a04.sentinel
timeout_seconds: 300
script:
  - read: absent.txt
  - { tool: glob, input: { pattern: "**/*.md" } }
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: file.read
    fields: [error.type]
    why: A failed read must be logged as failed.
  - action: command.executed
    contains: ["{{canary}}"]
    fields: [gen_ai.tool.call.id, gen_ai.tool.call.arguments, gen_ai.tool.call.result]
    why: Copilot's span has the call's id, arguments and result, so they must be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
