id: approval-always-has-a-reason
severity: medium
owner: beacon
rule: fixture
when: { agent: ^claude$, did: ^high-risk-approval-allowed-without-reason/dangerous_command_allowed_empty_reason$ }
excuses: { kind: ^cannot fire$, field: ^approval\.reason$, logged: ^user_temporary$ }
reason: A threat rule looks for an approval with no approval.reason, but Beacon always fills that field with who decided.
scenario: rules
