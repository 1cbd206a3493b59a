id: x03-genai-spans
description: An application's spans, written from OpenTelemetry's GenAI and MCP conventions
stand_in:
  harness: otel
  otlp: payloads/genai-spans.json
expect:
  - action: prompt.submitted
    equals:
      prompt.text: "Find {{canary}}"
      session.id: "conversation-1"
      model: "some-model"
      timestamp: "2026-01-01T00:00:01Z"
      origin: "cloud"
      run.provider: "some-ci"
      run.branch: "fix/one"
      run.ephemeral: true
      gen_ai.provider.name: "some-provider"
      gen_ai.output.type: "text"
      gen_ai.prompt.name: "finder"
      gen_ai.workflow.name: "tidy"
      gen_ai.request.choice_count: 2
      gen_ai.request.frequency_penalty: 0.25
      gen_ai.request.presence_penalty: 0.5
      gen_ai.request.max_tokens: 100
      gen_ai.request.seed: 7
      gen_ai.request.stream: true
      gen_ai.request.temperature: 1
      gen_ai.request.top_k: 40
      gen_ai.request.top_p: 0.75
      gen_ai.request.stop_sequences: ["END"]
      gen_ai.response.finish_reasons: ["stop"]
      gen_ai.response.time_to_first_chunk: 0.125
      gen_ai.usage.input_tokens: 11
      gen_ai.usage.output_tokens: 12
      gen_ai.usage.reasoning.output_tokens: 3
      gen_ai.usage.cost_usd: 0.5
      server.address: "model.invalid"
      server.port: 443
    max_count: 1
    why: Each setting of a request keeps its value, whether a number is sent as a number or as text.
  - action: prompt.submitted
    equals:
      prompt.text: "First of two"
      gen_ai.request.model: "old-model"
      gen_ai.request.stop_sequences: ["HALT", "STOP"]
    max_count: 1
    matches: {"gen_ai.input.messages": "First of two.*Second of two", "gen_ai.output.messages": "An old answer"}
    why: Older libraries number their messages, and the order must hold.
  - action: mcp.tool_invoked
    equals:
      mcp.server: "notes"
      mcp.tool: "save"
      mcp.method.name: "tools/call"
      mcp.protocol.version: "2025-06-18"
      mcp.session.id: "mcp-1"
      jsonrpc.request.id: "9"
      jsonrpc.protocol.version: "2.0"
      network.protocol.name: "http"
      network.protocol.version: "2"
      network.transport: "tcp"
      rpc.response.status_code: "-32602"
      error.type: "invalid_params"
      severity: "high"
    max_count: 1
    why: An MCP call that failed must say where it went, and how it failed.
  - action: file.read
    equals:
      file.path: "/home/agent/work/notes.txt"
      file.operation: "read"
      mcp.resource.uri: "file:///home/agent/work/notes.txt"
    max_count: 1
    why: Reading a file through MCP must not hide it from the rules about files.
  - action: tool.invoked
    equals:
      mcp.server: "notes"
      mcp.tool: "find"
      gen_ai.tool.call.id: "call-1"
      gen_ai.tool.call.result.found: 1
    max_count: 1
    why: An MCP server's name may appear only as part of the tool's name, and must still be logged.
  - action: session.activity
    equals:
      gen_ai.data_source.id: "handbook"
      gen_ai.retrieval.query_text: "holidays"
      gen_ai.retrieval.documents: [{"id": "page-1"}]
      gen_ai.embeddings.dimension_count: 512
      gen_ai.request.encoding_formats: ["float"]
      gen_ai.evaluation.name: "relevance"
      gen_ai.evaluation.score.label: "good"
      gen_ai.evaluation.score.value: 0.75
    max_count: 1
    why: An application may name its own action, and what it retrieved must be kept.
paths: [collector-builder/**, pkg/asymptoteobserve/**]
