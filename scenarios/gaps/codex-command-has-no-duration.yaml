id: codex-command-has-no-duration
severity: low
owner: beacon
fault: command-has-no-duration
rule: field
when: { agent: ^codex$, kind: ^result$, field: ^command\.duration_ms$ }
excuses: { logged: ^$ }
reason: A command is logged without the duration that was sent.
scenario: s02-bash-command
