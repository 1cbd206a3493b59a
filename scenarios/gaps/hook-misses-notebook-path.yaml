id: hook-misses-notebook-path
severity: medium
owner: beacon
rule: path
when: { agent: ^claude$, kind: ^hook-, tool: ^NotebookEdit$, field: ^(file|tool)\.path$ }
excuses: { logged: ^$ }
reason: A hook logs the edit of a notebook without its path.
scenario: t09-hooks-file-tools
