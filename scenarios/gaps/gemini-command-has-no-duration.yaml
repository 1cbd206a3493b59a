id: gemini-command-has-no-duration
severity: low
owner: beacon
fault: command-has-no-duration
rule: field
when: { agent: ^gemini$, kind: ^result$, tool: ^run_shell_command$, field: ^command\.duration_ms$ }
excuses: { logged: ^$ }
reason: A command is logged without the duration that was sent.
scenario: s02-bash-command
