id: gemini-tokens-are-counted-twice
severity: medium
owner: by_design
rule: usage
when: { agent: ^gemini$, record: ^gen_ai\.client\.token\.usage$ }
excuses: { copy_of: ^a second count$ }
reason: Gemini CLI has two metrics of the same tokens, and Beacon counts both.
scenario: s02-bash-command
