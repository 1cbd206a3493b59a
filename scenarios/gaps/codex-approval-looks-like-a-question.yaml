id: codex-approval-looks-like-a-question
severity: medium
owner: by_design
rule: decision
when: { agent: ^codex$, record: ^tool_decision$, sent.decision: ^approved$, field: ^event\.action$ }
excuses: { logged: ^approval\.requested$ }
instead: { approval.decision: ^approved$ }
reason: A call that was approved is logged as approval.requested.
scenario: s02-bash-command
