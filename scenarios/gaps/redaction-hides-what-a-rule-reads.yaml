id: redaction-hides-what-a-rule-reads
rule: fixture
when: { did: ^handoff-to-second-agent-with-credentials/claude_with_bearer_token_literal$ }
excuses: { kind: ^cannot fire$, field: ^command\.command$, logged: 'Authorization:\s?\[REDACTED\]' }
reason: A rule looks for a bearer token in a command, and redaction has taken it out by then.
scenario: rules
