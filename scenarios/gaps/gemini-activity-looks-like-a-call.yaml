id: gemini-activity-looks-like-a-call
severity: low
owner: beacon
rule: action
when:
  agent: ^gemini$
  record: ^(config|startup_stats|ripgrep_fallback|model_routing|api_request|api_response|llm_call|schedule_tool_calls|hook_call|agent\.\w+|agent_call|gen_ai\.client\.inference\.operation\.details)$
  field: ^event\.action$
excuses: { logged: ^tool\.invoked$ }
reason: Records of Gemini CLI's start, requests, hooks and subagents are logged as tool.invoked.
scenario: s01-hello
