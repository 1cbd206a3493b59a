# The message and the severity of each event.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { field: message, kinds: sent, from: otlp.message }
- { field: message, kinds: sent, when: { agent: ^codex$, collector: ^beacon$, record: ^conversation_starts$ }, is: Codex session started }
- { field: message, kinds: sent, when: { agent: ^codex$, collector: ^beacon$, record: ^user_prompt$ }, is: Codex prompt submitted }
- { field: message, kinds: sent, when: { agent: ^codex$, collector: ^beacon$, record: ^tool_decision$ }, is: Codex tool decision }
- { field: message, kinds: sent, when: { agent: ^codex$, collector: ^beacon$, record: ^tool_result$ }, from: sent.tool_name }
- { field: message, kinds: [start, prompt, decision, result], when: { agent: ^codex$, collector: ^reference$ }, one_of: [conversation_starts, user_prompt, tool_decision, tool_result] }
- { field: message, kinds: install, is: Beacon endpoint local telemetry configured }
- { field: message, kinds: hook-start, is: Agent session started }
- { field: message, kinds: hook-end, is: Agent session ended }
- { field: message, kinds: hook-prompt, is: Prompt submitted to agent }
- { field: message, kinds: hook-answer, is: Agent response completed }
- { field: message, kinds: hook-before, is: Tool invocation observed }
- { field: message, kinds: hook-permission, is: Permission request observed }
- { field: message, kinds: hook-after, is: Tool execution observed }
- { field: message, kinds: hook-after, when: { action: '^file\.modified$' }, also: [File edit observed] }
- { field: message, kinds: hook-after, when: { action: '^command\.executed$' }, is: Shell command executed }
- { field: message, kinds: hook-after, when: { action: '^tool\.failed$' }, is: Tool execution failed }
- { field: message, kinds: hook-subagent-start, is: Subagent started }
- { field: message, kinds: hook-subagent-stop, is: Subagent stopped }

- { field: message, kinds: hook-start, when: &opencode { agent: ^opencode$ }, is: opencode session started }
- { field: message, kinds: hook-end, when: *opencode, is: opencode session deleted }
- { field: message, kinds: hook-prompt, when: *opencode, is: Prompt submitted to opencode }
- { field: message, kinds: hook-before, when: *opencode, is: opencode tool invoked }
- { field: message, kinds: hook-permission, when: *opencode, is: opencode permission requested }
- { field: message, kinds: hook-decision, when: *opencode, matches: '^opencode permission [a-z]+$' }
- { field: message, kinds: hook-effect, when: *opencode, matches: '^opencode (file [a-z]+|session diff) observed$' }
- { field: message, kinds: hook-after, when: *opencode, is: opencode tool completed }
- { field: message, kinds: hook-after, when: { agent: ^opencode$, action: '^command\.executed$' }, is: opencode shell command executed }
- { field: message, kinds: hook-after, when: { agent: ^opencode$, action: '^file\.read$' }, is: opencode file read }
- { field: message, kinds: hook-after, when: { agent: ^opencode$, action: '^file\.modified$' }, is: opencode file modified }
- { field: message, kinds: hook-after, when: { agent: ^opencode$, action: '^mcp\.tool_invoked$' }, is: opencode MCP tool executed }
- { field: message, kinds: hooks, when: { agent: ^opencode$, action: '^tool\.failed$' }, is: opencode tool failed }
- { field: message, kinds: hook-turn, is: opencode assistant response completed }
- { field: message, kinds: hook-words, is: opencode assistant response captured }
- { field: message, kinds: hook-thought, is: opencode agent reasoning captured }
- { field: message, kinds: hook-status, matches: '^opencode session [a-z ]+$' }
- { field: message, kinds: hook-retry, is: opencode model retry }
- { field: message, kinds: hook-error, is: opencode session error }

# The reference collector has its own words.
- { field: message, kinds: [hooks, install], when: { collector: ^reference$ }, matches: '^[A-Za-z ]+$' }

- { field: severity, is: info }
- { field: severity, kinds: result, when: { failed: ^yes$ }, also: [high] }
- { field: severity, kinds: [error, repeat], when: { signal: ^traces$ }, also: [high] }
- { field: severity, kinds: sent, when: { severity: '^[^I]' }, also: [low, medium, high, critical] }
- { field: severity, kinds: hooks, when: { action: '^tool\.failed$' }, is: high }
- { field: severity, kinds: [hook-turn, hook-error], when: { failed: ^yes$ }, is: high }
- { field: severity, kinds: hook-retry, is: medium }
