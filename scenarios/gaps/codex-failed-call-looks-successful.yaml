id: codex-failed-call-looks-successful
severity: medium
owner: beacon
fault: failed-call-looks-successful
rule: failure
when: { agent: ^codex$, kind: ^result$, fate: ^(failed|refused)$, field: ^error\.type$ }
excuses: { logged: ^$ }
reason: A failed call is logged like one that succeeded. Only the raw field shows the failure.
scenario: p01-portable-calls
