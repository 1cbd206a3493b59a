# The fields that Beacon fills for some agents only. Another file says what they hold; this one says
# where they must not be missing.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

# An attribute with one of OpenTelemetry's standard names becomes a field of that name.
- { field: gen_ai.agent.description, from: sent.gen_ai.agent.description, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.agent.description: '[a-zA-Z0-9]' } }
- { field: gen_ai.agent.name, from: sent.gen_ai.agent.name, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.agent.name: '[a-zA-Z0-9]' } }
- { field: gen_ai.conversation.id, from: sent.gen_ai.conversation.id, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.conversation.id: '[a-zA-Z0-9]' } }
- { field: gen_ai.operation.name, from: sent.gen_ai.operation.name, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.operation.name: '[a-zA-Z0-9]' } }
- { field: gen_ai.prompt.name, from: sent.gen_ai.prompt.name, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.prompt.name: '[a-zA-Z0-9]' } }
- { field: gen_ai.provider.name, from: sent.gen_ai.provider.name, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.provider.name: '[a-zA-Z0-9]' } }
- { field: gen_ai.request.model, from: sent.gen_ai.request.model, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.request.model: '[a-zA-Z0-9]' } }
- { field: gen_ai.request.stream, from: sent.gen_ai.request.stream, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.request.stream: '[a-zA-Z0-9]' } }
- { field: gen_ai.request.temperature, from: sent.gen_ai.request.temperature, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.request.temperature: '[a-zA-Z0-9]' } }
- { field: gen_ai.request.top_k, from: sent.gen_ai.request.top_k, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.request.top_k: '[a-zA-Z0-9]' } }
- { field: gen_ai.request.top_p, from: sent.gen_ai.request.top_p, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.request.top_p: '[a-zA-Z0-9]' } }
- { field: gen_ai.response.finish_reasons, from: sent.gen_ai.response.finish_reasons, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.response.finish_reasons: '[a-zA-Z0-9]' } }
- { field: gen_ai.response.id, from: sent.gen_ai.response.id, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.response.id: '[a-zA-Z0-9]' } }
- { field: gen_ai.response.model, from: sent.gen_ai.response.model, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.response.model: '[a-zA-Z0-9]' } }
- { field: gen_ai.response.time_to_first_chunk, from: sent.gen_ai.response.time_to_first_chunk, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.response.time_to_first_chunk: '[a-zA-Z0-9]' } }
- { field: gen_ai.tool.call.id, from: sent.gen_ai.tool.call.id, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.tool.call.id: '[a-zA-Z0-9]' } }
- { field: gen_ai.tool.call.result, from: sent.gen_ai.tool.call.result, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.tool.call.result: '[a-zA-Z0-9]' } }
- { field: gen_ai.tool.description, from: sent.gen_ai.tool.description, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.tool.description: '[a-zA-Z0-9]' } }
- { field: gen_ai.tool.name, from: sent.gen_ai.tool.name, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.tool.name: '[a-zA-Z0-9]' } }
- { field: gen_ai.tool.type, from: sent.gen_ai.tool.type, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.tool.type: '[a-zA-Z0-9]' } }
- { field: server.address, from: sent.server.address, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.server.address: '.' } }
- { field: server.port, from: sent.server.port, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.server.port: '.' } }
- { field: gen_ai.input.messages, from: sent.gen_ai.input.messages, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.input.messages: '[a-z]' } }
- { field: gen_ai.output.messages, from: sent.gen_ai.output.messages, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.output.messages: '[a-z]' } }
- { field: gen_ai.system_instructions, from: sent.gen_ai.system_instructions, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.system_instructions: '[a-z]' } }
- { field: gen_ai.tool.definitions, from: sent.gen_ai.tool.definitions, kinds: sent, when: { agent: ^(gemini|copilot)$, collector: ^beacon$, sent.gen_ai.tool.definitions: '[a-z]' } }

- { field: gen_ai.tool.call.arguments, from: call.input, kinds: decision, when: { sent.arguments: ., agent: ^codex$, collector: ^beacon$ } }
- { field: gen_ai.tool.call.arguments, from: call.input, kinds: decision, when: { sent.function_args: ., agent: ^gemini$, collector: ^beacon$ } }
- { field: gen_ai.tool.call.arguments, from: call.input, kinds: result, when: { agent: ^(codex|gemini|copilot)$, collector: ^beacon$ } }
- { field: gen_ai.tool.name, from: call.tool, kinds: repeat, when: &gemini { agent: ^gemini$, collector: ^beacon$, tool: . } }
- { field: tool.name, from: call.tool, kinds: repeat, when: *gemini }
- { field: approval.decision, from: call.decision, kinds: result, when: &decided { agent: ^gemini$, collector: ^beacon$, decision: . } }
- { field: approval.required, is: true, kinds: result, when: *decided }
- { field: raw.metric_count, matches: '^[0-9]+$', kinds: [tokens, repeat], when: { collector: ^beacon$, record: '^(turn\.token_usage|gen_ai\.client\.token\.usage)$' } }
- { field: gen_ai.usage.reasoning.output_tokens, from: otlp.value, kinds: tokens, when: { collector: ^beacon$, sent.token_type: ^reasoning_output$ } }
- { field: model, from: hook.model, kinds: hook-start, when: { agent: ^claude$, collector: ^beacon$, route: ^$ } }

# OpenCode's plugin passes on every call in full. Its events about an approval only name the call.
- { field: gen_ai.tool.name, from: call.tool, kinds: &calls [hook-before, hook-decision, hook-effect, hook-after], when: &opencode { agent: ^opencode$, collector: ^beacon$ } }
- { field: gen_ai.tool.call.id, from: call.id, kinds: *calls, when: *opencode }
- { field: gen_ai.tool.call.arguments, from: call.input, kinds: *calls, when: *opencode }
- { field: gen_ai.operation.name, is: execute_tool, kinds: *calls, when: *opencode }
- { field: content.retention, is: full, kinds: *calls, when: &whole-call { agent: ^opencode$, collector: ^beacon$, action: '^(tool|command|file|mcp)\.' } }
- { field: content.included, is: true, kinds: *calls, when: *whole-call }
- { field: content.hash, matches: '^[0-9a-f]{64}$', kinds: *calls, when: *whole-call }
- { field: content.bytes, matches: '^[0-9]+$', kinds: *calls, when: *whole-call }
- { field: tool.duration_ms, matches: '^[0-9]+$', kinds: [hook-decision, hook-effect, hook-after], when: *whole-call }
- { field: command.duration_ms, from: call.duration, kinds: hook-after, when: *opencode }
- { field: command.output, from: call.output, kinds: hook-after, when: { agent: ^opencode$, collector: ^beacon$, action: ^command } }
- { field: error.type, from: call.error, kinds: hook-after, when: *opencode }
- { field: raw.opencode_tool_error, from: hook.part.state.error, kinds: [hook-decision, hook-after], when: *opencode }
- { field: gen_ai.tool.call.result, from: call.result, kinds: [hook-effect, hook-after], when: *opencode }
- { field: model, from: model, kinds: [hook-prompt, hook-words, hook-thought, hook-turn], when: *opencode }
- { field: model, from: model, kinds: [hook-decision, hook-after], when: { agent: ^opencode$, collector: ^beacon$, action: ^tool\.failed$ } }
- { field: gen_ai.response.finish_reasons, from: hook.properties.info.finish, kinds: hook-turn, when: *opencode }
- { field: gen_ai.usage.reasoning.output_tokens, from: hook.properties.info.tokens.reasoning, kinds: hook-turn, when: *opencode }
