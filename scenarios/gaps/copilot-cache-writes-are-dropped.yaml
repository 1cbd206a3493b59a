id: copilot-cache-writes-are-dropped
severity: low
owner: beacon
fault: cached-tokens-are-dropped
rule: usage
when: { agent: ^copilot$, field: ^gen_ai\.usage\.cache_creation\., sent.gen_ai.usage.cache_write.input_tokens: . }
excuses: { logged: ^$ }
reason: Newer versions of Copilot CLI send cache writes under a name that Beacon does not read yet, so they are not logged.
scenario: s02-bash-command
