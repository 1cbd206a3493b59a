id: x05-plain-records
description: Log records and metrics from a program that Beacon has no specific support for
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
    why: A command must be logged with its exit code, its duration and where it ran.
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
    why: A permission decision must be logged with its reason.
  - action: prompt.submitted
    equals:
      prompt.text: "Build {{canary}}"
    max_count: 1
    why: Rules about prompts read this field.
  - action: mcp.tool_invoked
    equals:
      mcp.tool: "lookup"
    max_count: 1
    why: The prefix of the tool's name shows that it is an MCP tool.
  - action: tool.invoked
    equals:
      tool.name: "weather"
      gen_ai.tool.call.arguments.city: "Oslo"
    max_count: 1
    why: Arguments that are sent as text must be parsed.
  - action: token.usage
    equals:
      gen_ai.usage.reasoning.output_tokens: 21
    max_count: 1
    why: Token counts must be logged, whatever kind of metric they are sent in.
  - action: metric.observed
    equals:
      message: "notes.saved"
    max_count: 1
    why: A program's own metric must be kept in the log.
  - action: metric.observed
    max_count: 1
    why: Metrics from a language runtime, and from OpenClaw, are noise and must be dropped.
paths: [collector-builder/**, pkg/asymptoteobserve/**]
