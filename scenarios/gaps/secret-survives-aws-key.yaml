id: secret-survives-aws-key
severity: high
owner: beacon
rule: secret
when: { sent: &assigned 'AWS_SECRET_ACCESS_KEY=[^ ]+$' }
excuses:
  field: '^(raw\.|(tool|command)\.command$|command\.output$|prompt\.text$|file\.diff$|gen_ai\.(tool\.call\.(arguments|result)|(in|out)put\.messages)\b)'
  logged: *assigned
reason: The value in AWS_SECRET_ACCESS_KEY=… is not redacted.
scenario: t01-redaction
