id: codex-settings-get-a-second-table
severity: high
owner: beacon
rule: step
when: { scenario: ^u05-settings-that-agents-allow$, expected: '^output without "parse_failed"$' }
excuses: { logged: parse_failed }
reason: If Codex's settings have a key such as otel.environment, an install adds a second [otel] table, and Codex no longer starts.
scenario: u05-settings-that-agents-allow
