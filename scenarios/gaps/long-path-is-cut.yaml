id: long-path-is-cut
severity: low
owner: agent
rule: path
hop: did_to_sent
when: { agent: ^claude$, agent_version: ^2\.1\., did: '^(?s:.{513})' }
excuses: { sent: '…\[[0-9]+ chars\]$' }
reason: Claude Code sends only the first 128 characters of a file path longer than 512.
scenario: e01-edges
