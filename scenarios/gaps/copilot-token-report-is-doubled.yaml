id: copilot-token-report-is-doubled
severity: medium
owner: beacon
fault: token-report-is-doubled
rule: report
when: { agent: ^copilot$, field: ^totals\.(input|output)_tokens$ }
excuses: { copy_of: ^a second count$ }
reason: "`beacon token-usage` counts tokens twice, because it adds the session's total to the totals of its turns."
scenario: k04-token-report
