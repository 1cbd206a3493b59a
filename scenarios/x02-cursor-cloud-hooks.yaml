id: x02-cursor-cloud-hooks
description: The same calls through Beacon's hooks for Cursor's cloud agents
stand_in:
  harness: cursor
  settings_from:
    - cloud
    - cursor
    - print-hooks
    - --binary-path=/home/agent/.beacon/endpoint/hooks/beacon-hooks
    - --log-path=/home/agent/.beacon/endpoint/logs/runtime.jsonl
  hooks: payloads/cursor-session.jsonl
never_logged: [made-up-cursor-1111]
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    equals: { harness.name: cursor, session.id: conversation-1, model: some-model }
    max_count: 1
    why: The prompt must be logged under Cursor's conversation.
  - action: approval.allowed
    equals: { command.command: "echo {{canary}}" }
    max_count: 1
    why: The permission decision for a command must be logged once.
  - action: file.modified
    equals: { file.path: "{{workdir}}/notes.py", file.operation: modify }
    matches: { file.diff: '-one\n\+api_key=\[REDACTED\]' }
    max_count: 1
    why: The event for an edit must include its diff, with the secret redacted.
  - action: command.executed
    max_count: 1
    why: Two hooks see the end of a command here, and only one may log it.
  - action: command.executed
    equals: { command.command: "echo {{canary}}", command.output: "{{canary}}\n", origin: cloud }
    why: Of the two hooks, the one that has the command's output must log it.
paths: [cli/beacon-hooks/**, cli/beacon/internal/embedded/**, cli/beacon/internal/endpoint/hooks/**, cli/beacon/cmd/cloud*.go]
