id: secret-survives-escaped-quote
severity: high
owner: beacon
rule: secret
when: { sent: 'TOKEN=\\{2,}"[^" ]+$' }
excuses:
  field: '^(raw\.|(tool|command)\.command$|command\.output$|prompt\.text$|file\.diff$|gen_ai\.(tool\.call\.(arguments|result)|(in|out)put\.messages)\b)'
  logged: 'TOKEN=\[REDACTED\]"[^" ]+$'
reason: In TOKEN=\"…\" only the backslash is redacted, and the value stays in the log.
scenario: e01-edges
