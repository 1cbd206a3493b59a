id: approval-has-no-path
severity: medium
owner: agent
rule: fixture
when: { agent: ^claude$, did: ^high-risk-approval-allowed-without-reason/workflow_edit_allowed_empty_reason$ }
excuses: { kind: ^cannot fire$, field: ^file\.path$, logged: ^$ }
reason: A threat rule reads the file path of an approval, but Claude Code sends none with its decision.
scenario: rules
