id: copilot-subagent-request-looks-like-a-prompt
severity: medium
owner: beacon
fault: subagent-request-looks-like-a-prompt
rule: action
when: { agent: ^copilot$, record: ^chat$, sent.github.copilot.initiator: ^sub-agent$, field: ^event\.action$ }
excuses: { logged: ^prompt\.submitted$ }
reason: Each request of a subagent to the model is logged as a prompt of the user's.
scenario: s06-subagent
