id: falcon-gets-secrets
rule: exposure
when: { subject: '^falcon: ' }
excuses: { copy_of: ^the text before redaction$ }
reason: Falcon is sent events before redaction, with the secrets that the log hides.
scenario: f01-forwarding
