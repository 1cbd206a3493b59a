id: gemini-running-totals-look-like-increments
severity: medium
owner: by_design
rule: usage
when: { agent: ^gemini$, series: ^continued$, field: ^gen_ai\.usage\. }
excuses: { copy_of: ^the running total$ }
reason: A running total of tokens is logged in gen_ai.usage as if it were new usage.
scenario: c06-long-session
