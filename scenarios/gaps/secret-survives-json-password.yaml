id: secret-survives-json-password
severity: high
owner: beacon
rule: secret
when: { sent: &member '"password\\*": *\\*"[^"]+$' }
excuses:
  field: '^(raw\.|(tool|command)\.command$|command\.output$|prompt\.text$|file\.diff$|gen_ai\.(tool\.call\.(arguments|result)|(in|out)put\.messages)\b)'
  logged: *member
reason: The value in "password":"…" is not redacted.
scenario: t01-redaction
