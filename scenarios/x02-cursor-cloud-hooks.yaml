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
    why: A command is decided on once.
  - action: file.modified
    equals: { file.path: "{{workdir}}/notes.py", file.operation: modify }
    matches: { file.diff: '-one\n\+api_key=\[REDACTED\]' }
    max_count: 1
    why: An edit carries its diff, without the secret.
  - action: command.executed
    max_count: 1
    why: Two hooks see the end of a command here, and only one may log it.
  - action: command.executed
    equals: { command.command: "echo {{canary}}", command.output: "{{canary}}\n", origin: cloud }
    why: The hook that knows the output is the one to log.
paths: [cli/beacon-hooks/**, cli/beacon/internal/embedded/**, cli/beacon/internal/endpoint/hooks/**, cli/beacon/cmd/cloud*.go]
