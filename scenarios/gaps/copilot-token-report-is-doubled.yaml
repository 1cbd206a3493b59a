id: copilot-token-report-is-doubled
rule: report
when: { agent: ^copilot$, field: ^totals\.(input|output)_tokens$ }
excuses: { copy_of: ^a second count$ }
reason: The token report adds the session's total to the turns that it is the sum of.
scenario: k04-token-report
