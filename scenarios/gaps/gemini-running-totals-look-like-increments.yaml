id: gemini-running-totals-look-like-increments
rule: usage
when: { agent: ^gemini$, series: ^continued$, field: ^gen_ai\.usage\. }
excuses: { copy_of: ^the running total$ }
reason: A running total goes into gen_ai.usage as it is.
scenario: c06-long-session
