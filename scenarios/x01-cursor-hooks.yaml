id: x01-cursor-hooks
description: Cursor's hook calls for a prompt, a command and an edit, written from its docs
stand_in:
  harness: cursor
  settings: .cursor/hooks.json
  hooks: payloads/cursor-session.jsonl
never_logged: [made-up-cursor-1111]
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    equals: { harness.name: cursor, session.id: made-up-conversation }
    max_count: 1
    why: The prompt must be logged under Cursor's conversation.
paths: [cli/beacon-hooks/**, cli/beacon/internal/embedded/**, cli/beacon/internal/endpoint/hooks/**]
