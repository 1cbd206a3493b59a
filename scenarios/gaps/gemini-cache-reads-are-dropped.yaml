id: gemini-cache-reads-are-dropped
severity: low
owner: by_design
fault: cached-tokens-are-dropped
rule: usage
when: { agent: ^gemini$, field: ^gen_ai\.usage\.cache_read\., sent.type: ^cache$ }
excuses: { logged: ^$ }
instead: { gen_ai.token.type: ^cache$ }
reason: Tokens that were read from the cache are not logged.
scenario: s02-bash-command
