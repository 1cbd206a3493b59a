id: gemini-token-report-is-doubled
rule: report
when: { agent: ^gemini$, field: ^totals\.(input|output)_tokens$ }
excuses: { copy_of: ^a second count$ }
reason: The token report adds up both of Gemini CLI's metrics of the same tokens.
scenario: k04-token-report
