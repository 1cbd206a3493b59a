id: gemini-token-report-lacks-cache-reads
rule: report
when: { agent: ^gemini$, field: ^totals\.cache_read_ }
excuses: { logged: ^0$ }
reason: Tokens that were read from the cache are not logged, so the token report has none.
scenario: k04-token-report
