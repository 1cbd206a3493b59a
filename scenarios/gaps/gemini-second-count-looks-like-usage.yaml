id: gemini-second-count-looks-like-usage
rule: action
when: { agent: ^gemini$, record: ^gen_ai\.client\.token\.usage$, field: ^event\.action$ }
excuses: { logged: ^token\.usage$ }
reason: The second metric of the same tokens is logged as token.usage too.
scenario: s02-bash-command
