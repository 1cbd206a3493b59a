id: splunk-gets-secrets
severity: high
owner: beacon
rule: exposure
when: { subject: '^splunk: ' }
excuses: { copy_of: ^the text before redaction$ }
reason: Splunk receives events before redaction, including the secrets that the log hides.
scenario: f01-forwarding
