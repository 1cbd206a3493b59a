id: codex-records-never-reach-splunk
rule: events
when: { agent: ^codex$, subject: '^splunk: (Codex [a-z ]+|[\w-]+)$', field: ^$ }
excuses: { forwarded: ^$ }
reason: No prompt, decision or call of Codex's reaches Splunk, whose exporter drops a log record that has no body.
scenario: f03-forwarding-any-agent
