id: secret-survives-a-cut
severity: medium
owner: beacon
rule: secret
when: { sent: "." }
excuses:
  field: '^(raw\.|(tool|command)\.command$|command\.output$|prompt\.text$|file\.diff$|gen_ai\.(tool\.call\.(arguments|result)|(in|out)put\.messages)\b)'
  copy_of: ^the value up to a cut$
  logged: '(sk-|\[REDACTED\] \w+ )[A-Za-z0-9]+$'
sometimes: true
reason: Text is truncated before it is redacted, so the start of an sk-… key, or of a repeated value, stays in the log.
scenario: e01-edges
