id: gemini-failed-command-looks-successful
rule: failure
when: { agent: ^gemini$, tool: ^run_shell_command$, fate: ^failed$, failed: ^yes$, sent.success: ^true$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: Outside raw, a command that exits with an error looks like one that succeeded.
scenario: p01-portable-calls
