id: gemini-denial-looks-like-a-call
severity: medium
owner: beacon
fault: denial-is-not-logged
rule: decision
also: [failure]
when: { agent: ^gemini$, kind: ^decision$, fate: ^denied$ }
excuses:
  field: '^(event\.action|approval\.\w+|error\.type)$'
  logged: '^(tool\.invoked|policy_violation)?$'
instead: { event.action: ^tool\.invoked$, error.type: ^policy_violation$, approval: ^$ }
reason: A call that a policy denied is logged as a tool.invoked that failed, with no decision.
scenario: a03-gemini-own-tools
