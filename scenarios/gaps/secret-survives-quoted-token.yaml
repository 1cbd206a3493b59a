id: secret-survives-quoted-token
rule: secret
when: { agent: ^(claude|codex|gemini|copilot)$, sent: 'TOKEN=\\"[^" ]+$' }
excuses:
  field: ^(raw\.|tool\.command$|gen_ai\.(in|out)put\.messages\b)
  logged: 'TOKEN=\[REDACTED\]"[^" ]+$'
reason: The value in TOKEN="…" is masked in the command and survives in raw.
scenario: t01-redaction
