id: copilot-failed-command-looks-successful
rule: failure
when: { agent: ^copilot$, tool: ^bash$, fate: ^failed$, sent.error.type: ^$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: Outside raw, a command that exits with an error looks like one that succeeded.
scenario: p01-portable-calls
