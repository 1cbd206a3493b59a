id: gemini-second-count-looks-like-usage
severity: low
owner: by_design
rule: action
when: { agent: ^gemini$, record: ^gen_ai\.client\.token\.usage$, field: ^event\.action$ }
excuses: { logged: ^token\.usage$ }
reason: Gemini CLI has two metrics for the same tokens, and both are logged as token.usage.
scenario: s02-bash-command
