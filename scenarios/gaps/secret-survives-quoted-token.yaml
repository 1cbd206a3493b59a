id: secret-survives-quoted-token
severity: high
owner: beacon
rule: secret
when: { agent: ^(claude|codex|gemini|copilot)$, sent: 'TOKEN=\\"[^" ]+$' }
excuses:
  field: ^(raw\.|tool\.command$|gen_ai\.(in|out)put\.messages\b)
  logged: 'TOKEN=\[REDACTED\]"[^" ]+$'
reason: The value in TOKEN="…" is redacted in the command, but stays in the raw field.
scenario: t01-redaction
