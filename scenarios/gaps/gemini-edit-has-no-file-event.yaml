id: gemini-edit-has-no-file-event
severity: medium
owner: beacon
rule: action
when: { agent: ^gemini$, also_by: ^collector$, tool: ^replace$ }
excuses: { logged: '^tool\.invoked from the logs, tool\.invoked from the traces$' }
reason: Every event of an edit is a tool.invoked, so none says that a file changed.
scenario: p01-portable-calls
