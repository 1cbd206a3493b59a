id: redaction-hides-what-a-rule-reads
severity: medium
owner: beacon
rule: fixture
when: { did: ^handoff-to-second-agent-with-credentials/claude_with_bearer_token_literal$ }
excuses: { kind: ^cannot fire$, field: ^command\.command$, logged: 'Authorization:\s?\[REDACTED\]' }
reason: A threat rule looks for a bearer token in a command, but redaction has already removed it.
scenario: rules
