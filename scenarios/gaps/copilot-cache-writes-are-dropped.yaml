id: copilot-cache-writes-are-dropped
rule: usage
when: { agent: ^copilot$, field: ^gen_ai\.usage\.cache_creation\. }
excuses: { logged: ^$ }
reason: Tokens that were written to the cache are not logged.
scenario: s02-bash-command
