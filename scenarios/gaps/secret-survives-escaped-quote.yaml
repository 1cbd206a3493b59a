id: secret-survives-escaped-quote
rule: secret
when: { sent: 'TOKEN=\\{2,}"[^" ]+$' }
excuses:
  field: '^(raw\.|(tool|command)\.command$|command\.output$|prompt\.text$|file\.diff$|gen_ai\.(tool\.call\.(arguments|result)|(in|out)put\.messages)\b)'
  logged: 'TOKEN=\[REDACTED\]"[^" ]+$'
reason: Of TOKEN=\"…\" only the backslash is masked.
scenario: e01-edges
