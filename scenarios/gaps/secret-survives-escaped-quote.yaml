id: secret-survives-escaped-quote
rule: secret
when: { sent: 'TOKEN=\\{2,}"[^" ]+$' }
excuses: { logged: 'TOKEN=\[REDACTED\]"[^" ]+$' }
reason: Of TOKEN=\"…\" only the backslash is masked.
scenario: e01-edges
