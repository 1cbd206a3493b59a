id: secret-survives-json-password
rule: secret
when: { sent: &member '"password\\*": *\\*"[^"]+$' }
excuses: { logged: *member }
reason: The value in "password":"…" is not redacted.
scenario: t01-redaction
