id: splunk-gets-secrets
rule: exposure
when: { subject: '^splunk: ' }
excuses: { copy_of: ^the text before redaction$ }
reason: Splunk is sent the records as they came, with the secrets that the log hides.
scenario: f01-forwarding
