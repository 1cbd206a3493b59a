id: approval-has-no-path
rule: fixture
when: { agent: ^claude$, did: ^high-risk-approval-allowed-without-reason/workflow_edit_allowed_empty_reason$ }
excuses: { kind: ^cannot fire$, field: ^file\.path$, logged: ^$ }
reason: A rule reads the path of an approval, which Claude Code's decision does not carry.
scenario: rules
