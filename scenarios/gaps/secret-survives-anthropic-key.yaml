id: secret-survives-anthropic-key
rule: secret
when: { sent: &bare '(^|[ "''])sk-ant-[A-Za-z0-9_-]+$' }
excuses: { logged: *bare }
reason: A bare sk-ant-… key is not redacted.
scenario: t01-redaction
