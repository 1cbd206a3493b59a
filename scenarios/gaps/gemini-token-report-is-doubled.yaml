id: gemini-token-report-is-doubled
severity: medium
owner: by_design
fault: token-report-is-doubled
rule: report
when: { agent: ^gemini$, field: ^totals\.(input|output)_tokens$ }
excuses: { copy_of: ^a second count$ }
reason: "`beacon token-usage` counts tokens twice, because it adds up two Gemini CLI metrics for the same tokens."
scenario: k04-token-report
