id: secret-survives-anthropic-key
severity: high
owner: beacon
rule: secret
when: { sent: &bare '(^|[ "''])sk-ant-[A-Za-z0-9_-]+$' }
excuses:
  field: '^(raw\.|(tool|command)\.command$|command\.output$|prompt\.text$|file\.diff$|gen_ai\.(tool\.call\.(arguments|result)|(in|out)put\.messages)\b)'
  logged: *bare
reason: A bare sk-ant-… key is not redacted.
scenario: t01-redaction
