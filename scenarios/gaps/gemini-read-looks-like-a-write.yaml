id: gemini-read-looks-like-a-write
severity: medium
owner: beacon
rule: action
when: { agent: ^gemini$, kind: ^repeat$, record: ^tool_call$, tool: ^read_file$, field: ^event\.action$ }
excuses: { logged: ^file\.modified$ }
reason: The span of a read is logged as file.modified.
scenario: s04-file-read
