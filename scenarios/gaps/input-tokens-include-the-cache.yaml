id: input-tokens-include-the-cache
severity: medium
owner: beacon
rule: usage
also: [report]
when: { agent: ^(gemini|copilot)$, field: '^(gen_ai\.usage|totals|by_\w+\.\*)\.input_tokens$' }
excuses: { copy_of: ^the count with the cache$ }
reason: Cached tokens are logged as input too, though Beacon's manual says that its counts do not overlap.
scenario: s02-bash-command
