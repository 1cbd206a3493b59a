id: failed-call-looks-successful
severity: medium
owner: by_design
rule: failure
when: { agent: ^claude$, kind: ^result$, sent.success: ^false$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: A failed call is logged like one that succeeded. Only the raw field shows the failure.
scenario: t04-failed-tools
