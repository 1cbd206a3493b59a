id: x04-vscode-copilot
description: Copilot in VS Code, which sends a few useful records among much noise
stand_in:
  harness: vscode
  otlp: payloads/vscode-copilot.json
expect:
  - action: prompt.submitted
    max_count: 1
    why: A request to the model must not be logged as a second prompt.
  - action: prompt.submitted
    equals:
      prompt.text: "Test {{canary}}"
      harness.name: "vscode_copilot"
      session.id: "window-1"
    max_count: 1
    why: The user's request is in the span of the agent's turn.
  - action: tool.invoked
    max_count: 1
    why: Noise would be logged under this action, and must be dropped.
  - action: tool.invoked
    equals:
      tool.name: "readFile"
    max_count: 1
    why: A tool call must be logged with the tool's name.
  - action: tool.failed
    equals:
      tool.name: "runTests"
      error.type: "timeout"
    max_count: 1
    why: A call that failed must be logged as failed.
  - action: file.modified
    equals:
      message: "copilot_chat.edit.feedback"
    max_count: 1
    why: An edit that the user accepts changes a file.
  - action: session.activity
    equals:
      message: "copilot_chat.cloud.session.invoke"
    max_count: 1
    why: Handing work to the cloud must leave a trace.
  - action: approval.requested
    equals:
      message: "execute_hook PreToolUse"
    max_count: 1
    why: A hook's permission decision on a call must be logged.
  - action: metric.observed
    max_count: 0
    why: Copilot's metrics are noise, and must be dropped.
paths: [collector-builder/**, pkg/asymptoteobserve/**]
