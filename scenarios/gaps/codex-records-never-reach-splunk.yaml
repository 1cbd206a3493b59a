id: codex-records-never-reach-splunk
severity: high
owner: beacon
rule: events
when: { agent: ^codex$, subject: '^splunk: (Codex [a-z ]+|[\w-]+)$', field: ^$ }
excuses: { forwarded: ^$ }
reason: Codex's prompts, decisions and calls never reach Splunk, because the exporter drops a log record that has no body.
scenario: f03-forwarding-any-agent
