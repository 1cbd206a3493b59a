id: codex-refused-command-looks-run
rule: decision
when: { agent: ^codex$, record: ^tool_result$, kind: ^decision$ }
excuses: { logged: '^(command\.executed)?$' }
reason: A command that Codex's policy refused is logged as command.executed, with no decision.
scenario: a01-codex-own-tools
