id: secret-survives-quoted-token
rule: secret
when: { sent: 'TOKEN=\\"[^" ]+$' }
excuses:
  field: ^raw\.
  logged: 'TOKEN=\[REDACTED\]"[^" ]+$'
reason: The value in TOKEN="…" is masked in the command and survives in raw.
scenario: t01-redaction
