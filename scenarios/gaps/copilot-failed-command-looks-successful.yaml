id: copilot-failed-command-looks-successful
severity: medium
owner: beacon
fault: failed-call-looks-successful
rule: failure
when: { agent: ^copilot$, tool: ^bash$, fate: ^failed$, sent.error.type: ^$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: A command that exits with an error is logged like one that succeeded. Only the raw field shows the failure.
scenario: p01-portable-calls
