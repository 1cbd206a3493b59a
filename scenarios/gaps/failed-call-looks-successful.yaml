id: failed-call-looks-successful
rule: failure
when: { agent: ^claude$, kind: ^result$, sent.success: ^false$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: Outside raw, a failed call looks like one that succeeded.
scenario: t04-failed-tools
