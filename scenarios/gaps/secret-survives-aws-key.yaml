id: secret-survives-aws-key
rule: secret
when: { sent: &assigned 'AWS_SECRET_ACCESS_KEY=[^ ]+$' }
excuses: { logged: *assigned }
reason: The value in AWS_SECRET_ACCESS_KEY=… is not redacted.
scenario: t01-redaction
