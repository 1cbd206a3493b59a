# Beacon's actions: what each one claims, and which one each source is logged with.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { means: prompt, actions: prompt.submitted }
- { means: command, actions: [command.executed, command.invoked] }
- { means: read, actions: file.read }
- { means: write, actions: [file.modified, file.created] }
- { means: mcp, actions: mcp.tool_invoked }
- { means: call, actions: tool.invoked }
- { means: completion, actions: tool.completed }
- { means: failed-call, actions: tool.failed }
- { means: question, actions: approval.requested }
- { means: allowed, actions: approval.allowed }
- { means: denied, actions: [approval.denied, policy.blocked] }
- { means: tokens, actions: token.usage }
- { means: cost, actions: cost.usage }
- { means: turn, actions: agent.response.completed }
- { means: answer, actions: agent.response }
- { means: thought, actions: agent.reasoning }
- { means: start, actions: [session.started, session.created] }
- { means: end, actions: [session.ended, session.deleted] }
- { means: subagent-start, actions: subagent.started }
- { means: subagent-stop, actions: subagent.stopped }
- { means: error, actions: [session.error, model.retry] }
- { means: status, actions: [session.status, session.idle, session.compacting, session.compacted] }
- { means: connection, actions: mcp.connection }
- { means: note, actions: [session.activity, session.event, metric.observed, trace.unclassified] }
- means: endpoint
  actions: [telemetry.enabled, telemetry.disabled, telemetry.misconfigured, inventory.heartbeat, inventory.snapshot,
    installation.updated, endpoint.health_failed, endpoint.tamper_detected, endpoint.validation, agent.detected]

- { field: event.action, from: action }
- { field: event.action, kinds: [prompt, hook-prompt], is: prompt.submitted }
- { field: event.action, kinds: [start, hook-start], is: session.started }
- { field: event.action, kinds: hook-end, is: session.ended }
- { field: event.action, kinds: [request, activity], is: session.activity }
- { field: event.action, kinds: [error, hook-error], is: session.error }
- { field: event.action, kinds: [status, hook-status], is: session.status }
- { field: event.action, kinds: connection, is: mcp.connection }
- { field: event.action, kinds: tokens, is: token.usage }
- { field: event.action, kinds: cost, is: cost.usage }
- { field: event.action, kinds: [metric, repeat], is: metric.observed }
- { field: event.action, kinds: span, is: trace.unclassified }
- { field: event.action, kinds: hook-turn, is: agent.response.completed }
- { field: event.action, kinds: hook-words, is: agent.response }
- { field: event.action, kinds: hook-thought, is: agent.reasoning }
- { field: event.action, kinds: hook-retry, is: model.retry }
- { field: event.action, kinds: hook-answer, is: tool.completed }
- { field: event.action, kinds: hook-subagent-start, is: subagent.started }
- { field: event.action, kinds: hook-subagent-stop, is: subagent.stopped }
- { field: event.action, kinds: install, is: telemetry.enabled }

- { field: event.action, kinds: [decision, hook-decision, hook-permission], is: approval.requested }
- { field: event.action, kinds: [decision, hook-decision], when: { decision: ^allowed$ }, is: approval.allowed }
- { field: event.action, kinds: [decision, hook-decision], when: { decision: ^denied$ }, is: approval.denied }

- { field: event.action, kinds: [hook-before, result, hook-effect], is: tool.invoked }
- { field: event.action, kinds: hook-after, one_of: [tool.invoked, tool.completed] }
- { field: event.action, kinds: &call-ends [result, hook-effect, hook-after], when: { tool_kind: ^search$ }, also: [file.read] }
- { field: event.action, kinds: *call-ends, when: { tool_kind: ^shell$ }, is: command.executed }
- { field: event.action, kinds: *call-ends, when: { tool_kind: ^read$ }, is: file.read }
- { field: event.action, kinds: *call-ends, when: { tool_kind: ^(write|edit|delete)$ }, is: file.modified }
- { field: event.action, kinds: *call-ends, when: { tool_kind: ^mcp$ }, is: mcp.tool_invoked }
- { field: event.action, kinds: *call-ends, when: { failed: ^yes$ }, also: [tool.failed] }
- { field: event.action, kinds: *call-ends, when: { fate: ^unfinished$ }, also: [tool.failed] }
# Without an exit code, a hook's event has no other field in which to show a failure.
- { field: event.action, kinds: hook-after, when: { failed: ^yes$, exit_code: ^$ }, is: tool.failed }

# A second report of a call may be vague, or may say what the call was.
- { field: event.action, kinds: repeat, when: { tool_kind: . }, one_of: [session.activity, tool.invoked] }
- { field: event.action, kinds: repeat, when: { tool_kind: ^shell$ }, also: [command.executed] }
- { field: event.action, kinds: repeat, when: { tool_kind: ^(read|search)$ }, also: [file.read] }
- { field: event.action, kinds: repeat, when: { tool_kind: ^(write|edit|delete)$ }, also: [file.modified] }
- { field: event.action, kinds: repeat, when: { tool_kind: ^write$ }, also: [file.created] }
- { field: event.action, kinds: repeat, when: { tool_kind: ^mcp$ }, also: [mcp.tool_invoked] }
- { field: event.action, kinds: repeat, when: { fate: ^unfinished$ }, also: [tool.failed] }
- { dropped: true, kinds: repeat, optional: true }

- { field: event.category, from: action.family }
- { field: event.category, when: { action: '^(token|cost)\.' }, is: metric }
- { field: event.category, when: { action: '^(subagent|agent|model)\.' }, is: session }
