id: codex-token-report-is-empty-under-ci
severity: medium
owner: beacon
rule: report
when: { agent: ^codex$, via: ^ci$, field: ^totals\. }
excuses: { logged: ^0$ }
reason: "`beacon ci exec` gives Codex no exporter for metrics, so the token report has nothing to add up."
scenario: k04-token-report
