# The fields of Beacon's events: which fact each one holds, and which kinds of event have it.
# A field may be left out where its source has no such value, and a count where it is zero.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { field: timestamp, from: time, matches: '^[0-9-]{10}T[0-9:]{8}Z$' }
- { field: vendor, is: beacon }
- { field: product, is: endpoint-agent }
- { field: schema_version, is: "1.0" }
- { field: event.kind, is: agent_runtime }
- { field: field_truncated, from: oversized, kinds: [sent, hooks], optional: true }
- { field: harness.name, from: harness }
- { field: session.id, from: session.id, kinds: [sent, hooks] }

- { field: endpoint.os, from: guest.os }
- { field: endpoint.hostname, from: guest.hostname }
- { field: endpoint.agent_version, from: beacon.version, kinds: install, optional_kinds: [sent, hooks] }
- { field: user.name, from: writer.name }
- { field: user.uid, from: writer.uid, optional_kinds: all }
- { field: origin, from: origin, optional_kinds: all }
- { field: session.working_directory, from: session.directory, kinds: hooks, optional_kinds: sent }
- { field: repository, from: session.directory, kinds: hooks, optional_kinds: sent }
- { field: branch, from: session.branch, kinds: hooks, optional_kinds: sent }
- { field: harness.version, from: agent.version, optional_kinds: [sent, hooks] }

- { field: prompt.text, from: prompt.text, kinds: [prompt, hook-prompt] }
- { field: model, from: model, kinds: sent, optional_kinds: hooks }
- { field: gen_ai.request.model, from: model, optional_kinds: [request, tokens, cost] }
- { field: gen_ai.response.model, from: model, optional_kinds: [request, tokens, cost] }
- { field: gen_ai.token.type, from: usage.token_type, kinds: tokens }
- { field: gen_ai.usage.input_tokens, from: usage.input, kinds: &counts [prompt, request, tokens, hook-turn] }
- { field: gen_ai.usage.output_tokens, from: usage.output, kinds: *counts }
- { field: gen_ai.usage.cache_read.input_tokens, from: usage.cache_read, kinds: *counts }
- { field: gen_ai.usage.cache_creation.input_tokens, from: usage.cache_creation, kinds: *counts }
- { field: gen_ai.usage.cost_usd, from: usage.cost, kinds: [cost, hook-turn], optional_kinds: [prompt, request] }
- { field: gen_ai.usage.reasoning.output_tokens, from: usage.reasoning, optional_kinds: *counts }

- { field: tool.name, from: call.tool, kinds: calls, optional_kinds: repeat }
- { field: gen_ai.tool.name, from: call.tool, kinds: [decision, result], optional_kinds: [repeat, call-hooks] }
- { field: gen_ai.tool.name, from: call.tool, kinds: call-hooks, when: &mcp { tool_kind: ^mcp$ } }
- { field: gen_ai.tool.call.id, from: call.id, optional_kinds: [calls, repeat] }
- { field: gen_ai.operation.name, is: execute_tool, optional_kinds: [calls, repeat] }
- { field: gen_ai.operation.name, is: execute_tool, kinds: call-hooks, when: *mcp }
- { field: gen_ai.tool.call.arguments, from: call.input, optional_kinds: [calls, repeat] }
- { field: gen_ai.tool.call.arguments, from: call.input, kinds: call-hooks, when: *mcp }
- { field: gen_ai.tool.call.result, from: call.result, optional_kinds: &call-ends [result, repeat, hook-effect, hook-after] }
- { field: command.command, from: call.command, kinds: calls, optional_kinds: repeat }
- { field: tool.command, from: call.command, kinds: calls, optional_kinds: repeat }
- { field: command.output, from: call.output, optional_kinds: *call-ends }
- { field: command.duration_ms, from: call.duration, kinds: result, optional_kinds: [repeat, hook-effect, hook-after] }
- { field: command.exit_code, from: call.exit_code, kinds: hook-after, optional_kinds: [result, repeat, hook-effect] }
- field: error.type
  from: call.error
  kinds: result
  optional_kinds: [repeat, hook-effect, hook-after, hook-turn, hook-retry, hook-error]
- { field: file.path, from: call.path, kinds: [result, call-hooks], optional_kinds: [decision, repeat] }
- { field: tool.path, from: call.path, kinds: [result, call-hooks], optional_kinds: [decision, repeat] }
- { field: tool.path, from: call.path, kinds: hook-effect, optional: true }
- { field: file.operation, from: call.operation, kinds: calls, optional_kinds: repeat }
- { field: file.language, from: call.extension, kinds: call-hooks, optional_kinds: [decision, result, repeat] }
- { field: file.diff, from: call.diff, kinds: hook-after }
- { field: file.diff_hash, from: call.diff_hash, kinds: hook-after }
- { field: file.diff_bytes, from: call.diff_bytes, kinds: hook-after }
- { field: mcp.server, from: call.mcp_server, kinds: [result, call-hooks], optional_kinds: [decision, repeat] }
- { field: mcp.tool, from: call.mcp_tool, kinds: [result, call-hooks], optional_kinds: [decision, repeat] }
- { field: mcp.method.name, is: tools/call, rule: mcp, kinds: call-hooks, optional_kinds: [decision, result, repeat], when: *mcp }
- { field: approval.required, is: true, rule: decision, kinds: &approvals [decision, hook-permission, hook-decision] }
- { field: approval.required, is: true, optional_kinds: result, when: { decision: . } }
- { field: approval.decision, from: call.decision, kinds: *approvals, optional_kinds: result }
- { field: approval.reason, from: call.decided_by, kinds: [decision, hook-decision], optional_kinds: result }
- { field: approval.reason, kinds: hook-permission, one_of: [Permission request observed, opencode permission requested] }
- { field: approval.reason, from: call.tool, kinds: hook-permission, when: { agent: ^opencode$, collector: ^beacon$ } }
- { field: raw.subagent.id, from: subagent.id, kinds: [hook-subagent-start, hook-subagent-stop] }
- { field: raw.subagent.type, from: subagent.type, kinds: [hook-subagent-start, hook-subagent-stop] }

# A run sets no policy, and asks for no health report.
- { field: policy.id, from: policy, optional: true }
- { field: policy.name, from: policy, optional: true }
- { field: policy.decision, from: policy, optional: true }
- { field: policy.enforcement, from: policy, optional: true }
- { field: policy.reason, from: policy, optional: true }
- { field: health.component, absent: true }
- { field: health.status, absent: true }
- { field: health.reason, absent: true }

# What an OTLP record carries besides its attributes.
- { field: trace.id, from: otlp.trace_id, kinds: sent }
- { field: trace.span_id, from: otlp.span_id, kinds: sent }
- { field: trace.parent_span_id, from: otlp.parent_span_id, kinds: sent }
- { field: raw.otel_signal, from: otlp.signal, kinds: sent }
- { field: raw.severity, from: otlp.severity, kinds: sent }
- { field: raw.span_name, from: otlp.span_name, kinds: sent }
- { field: raw.metric_name, from: otlp.metric_name, kinds: sent }
- { field: raw.metric_description, from: otlp.description, kinds: sent }
- { field: raw.metric_unit, from: otlp.unit, kinds: sent }
- { field: raw.metric_value, from: otlp.value, kinds: sent }
- { field: raw.metric_type, from: otlp.metric_type, kinds: sent }
- { field: raw.metric_temporality, from: otlp.temporality, kinds: sent }
- { field: raw.metric_monotonic, from: otlp.monotonic, kinds: sent }
- { field: raw.metric_count, matches: '^[0-9]+$', optional_kinds: [tokens, cost, repeat] }
- { field: raw.span_kind, one_of: [Internal, Client, Server, Producer, Consumer, Unspecified], kinds: sent, when: &span { collector: ^beacon$, signal: ^traces$ } }
- { field: raw.status, one_of: [Unset, Ok, Error], kinds: sent, when: *span }

# The conversation, where the agent sends it under OpenTelemetry's standard names.
- { field: gen_ai.input.messages, from: any.text, optional_kinds: sent, when: { agent: ^(gemini|copilot)$ } }
- { field: gen_ai.output.messages, from: any.text, optional_kinds: sent, when: { agent: ^(gemini|copilot)$ } }
- { field: gen_ai.system_instructions, from: any.text, optional_kinds: sent, when: { agent: ^(gemini|copilot)$ } }
- { field: gen_ai.tool.definitions, from: any.text, optional_kinds: sent, when: { agent: ^(gemini|copilot)$ } }

# What only OpenCode's plugin reports.
- { field: gen_ai.input.messages, from: prompt.text, kinds: hook-prompt, when: &opencode { agent: ^opencode$, collector: ^beacon$ } }
- { field: gen_ai.output.messages, from: any.text, kinds: [hook-words, hook-thought], when: *opencode }
- { field: gen_ai.response.id, from: any.text, kinds: hook-turn, when: *opencode }
- { field: gen_ai.response.finish_reasons, from: any.text, optional_kinds: hook-turn, when: *opencode }
- { field: tool.duration_ms, matches: '^[0-9]+$', optional_kinds: [hook-decision, hook-effect, hook-after], when: *opencode }
- { field: raw.opencode_tool_error, from: any.text, optional_kinds: [hook-decision, hook-after], when: *opencode }
- { field: content.retention, is: full, kinds: [hook-prompt, hook-words, hook-thought], optional_kinds: call-hooks, when: *opencode }
- { field: content.included, is: true, kinds: [hook-prompt, hook-words, hook-thought], optional_kinds: call-hooks, when: *opencode }
- { field: content.hash, matches: '^[0-9a-f]{64}$', kinds: [hook-prompt, hook-words, hook-thought], optional_kinds: call-hooks, when: *opencode }
- { field: content.bytes, matches: '^[0-9]+$', kinds: [hook-prompt, hook-words, hook-thought], optional_kinds: call-hooks, when: *opencode }
- { field: content.redacted, is: true, kinds: [hook-prompt, hook-words, hook-thought, call-hooks], optional: true, when: *opencode }
- { field: content.truncated, is: true, kinds: [hook-prompt, hook-words, hook-thought, call-hooks], optional: true, when: *opencode }

# The event of an install.
- { field: destination.status, is: configured, kinds: install }
- { field: destination.type, is: local_jsonl, kinds: install }
- { field: destination.type, is: "local_jsonl,splunk_hec", kinds: install, when: { destinations: ^splunk$ } }
- { field: destination.type, is: "local_jsonl,falcon_hec", kinds: install, when: { destinations: ^falcon$ } }
- { field: destination.type, is: "local_jsonl,splunk_hec,falcon_hec", kinds: install, when: { destinations: "," } }
- { field: destination.mode, is: file, kinds: install }
- { field: destination.mode, is: "file,hec", kinds: install, when: { destinations: . } }
- { field: destination.mode, is: "file,hec,hec", kinds: install, when: { destinations: "," } }

# The lengths at which texts are cut.
- { field: "*", limit: 4096 }
- { field: raw.*, limit: 2048, kinds: sent }
- { field: gen_ai.*, limit: 2048, kinds: sent, when: { collector: ^beacon$ } }
- { field: mcp.*, limit: 2048, kinds: sent }
- { field: tool.path, limit: 2048, kinds: sent, when: { collector: ^beacon$ } }
