id: x05-plain-records
description: Log records and metrics of a program that Beacon has no reader for
stand_in:
  harness: otel
  otlp: payloads/plain-records.json
expect:
  - action: command.executed
    equals:
      command.command: "make {{canary}}"
      command.exit_code: 2
      command.duration_ms: 15
      severity: "high"
      session.working_directory: "/home/agent/work"
      trace.span_id: "0000000000000002"
    max_count: 1
    why: A command keeps its exit code, its duration and its place.
  - action: file.modified
    equals:
      file.path: "/home/agent/work/a.py"
      file.operation: "modify"
      file.language: "python"
      severity: "medium"
    max_count: 1
    why: Rules about files match on the path.
  - action: approval.requested
    equals:
      approval.decision: "deny"
      approval.reason: "outside the project"
      severity: "critical"
    max_count: 1
    why: A decision keeps its reason.
  - action: prompt.submitted
    equals:
      prompt.text: "Build {{canary}}"
    max_count: 1
    why: Rules about prompts read this field.
  - action: mcp.tool_invoked
    equals:
      mcp.tool: "lookup"
    max_count: 1
    why: The prefix of a name says that it is an MCP tool.
  - action: tool.invoked
    equals:
      tool.name: "weather"
      gen_ai.tool.call.arguments.city: "Oslo"
    max_count: 1
    why: Arguments that come as text are parsed.
  - action: token.usage
    equals:
      gen_ai.usage.reasoning.output_tokens: 21
    max_count: 1
    why: Tokens count, in whatever kind of metric they come.
  - action: metric.observed
    equals:
      message: "notes.saved"
    max_count: 1
    why: A program's own metric is kept.
  - action: metric.observed
    max_count: 1
    why: The metrics of a runtime, and OpenClaw's, are noise.
paths: [collector-builder/**, pkg/asymptoteobserve/**]
