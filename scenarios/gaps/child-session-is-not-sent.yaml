id: child-session-is-not-sent
severity: high
owner: agent
rule: sent
hop: did_to_sent
when:
  agent: ^claude$
  agent_version: ^2\.1\.
  via: ^ci$
  did: ^a child session
excuses: { sent: ^nothing at all$ }
reason: Claude Code hides its OTEL variables from its commands, so under `ci exec` an agent that it starts sends nothing.
scenario: t12-child-session
