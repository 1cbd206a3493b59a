id: codex-failed-call-looks-successful
rule: failure
when: { agent: ^codex$, kind: ^result$, fate: ^(failed|refused)$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: Outside raw, a failed call looks like one that succeeded.
scenario: p01-portable-calls
