id: copilot-token-report-lacks-cache-writes
rule: report
when: { agent: ^copilot$, field: ^totals\.cache_creation_ }
excuses: { logged: ^0$ }
reason: Tokens that were written to the cache are not logged, so the token report has none.
scenario: k04-token-report
