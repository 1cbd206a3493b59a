id: falcon-gets-secrets
severity: high
owner: beacon
rule: exposure
when: { subject: '^falcon: ' }
excuses: { copy_of: ^the text before redaction$ }
reason: Falcon receives events before redaction, including the secrets that the log hides.
scenario: f01-forwarding
