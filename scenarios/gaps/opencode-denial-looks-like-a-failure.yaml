id: opencode-denial-looks-like-a-failure
severity: medium
owner: by_design
fault: denial-is-not-logged
rule: decision
also: [failure, field]
when: { agent: ^opencode$, kind: ^hook-decision$, fate: ^denied$ }
excuses:
  field: '^(event\.action|approval\.\w+|error\.type|command\.duration_ms)$'
  logged: '^(tool\.failed|tool_error|[0-9]*)$'
instead: { event.action: ^tool\.failed$, error.type: ^tool_error$, approval: ^$ }
reason: A call that a rule denied is logged as tool.failed, with no decision.
scenario: a02-opencode-own-events
