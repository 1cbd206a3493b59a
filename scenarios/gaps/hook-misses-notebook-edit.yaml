id: hook-misses-notebook-edit
severity: medium
owner: beacon
rule: action
when: { agent: ^claude$, kind: ^hook-after$, tool: ^NotebookEdit$, fate: ^succeeded$, field: ^event\.action$ }
excuses: { logged: ^tool\.invoked$ }
reason: A hook logs the edit of a notebook as tool.invoked, and not as a change to a file.
scenario: t09-hooks-file-tools
