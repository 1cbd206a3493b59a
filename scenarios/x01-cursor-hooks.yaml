id: x01-cursor-hooks
description: Cursor's hook calls for a prompt, a command and an edit, written from its docs
stand_in:
  harness: cursor
  settings: .cursor/hooks.json
  hooks: payloads/cursor-session.jsonl
never_logged: [made-up-cursor-1111]
expect:
  - { action: session.started, max_count: 1, why: The start of a session must be logged once. }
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
    equals: { command.command: "echo {{canary}}", tool.name: Shell }
    max_count: 1
    why: The command ran once, so it must be logged once.
  - { action: tool.completed, max_count: 1, why: The agent's stop must be logged once. }
  - { action: session.ended, after: session.started, max_count: 1, why: The end of a session must be logged once. }
paths: [cli/beacon-hooks/**, cli/beacon/internal/embedded/**, cli/beacon/internal/endpoint/hooks/**]
