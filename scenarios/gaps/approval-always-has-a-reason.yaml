id: approval-always-has-a-reason
rule: fixture
when: { agent: ^claude$, did: ^high-risk-approval-allowed-without-reason/dangerous_command_allowed_empty_reason$ }
excuses: { kind: ^cannot fire$, field: ^approval\.reason$, logged: ^user_temporary$ }
reason: A rule wants an empty approval.reason, and Beacon fills that with who decided.
scenario: rules
