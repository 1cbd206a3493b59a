id: gemini-edit-strategy-looks-like-a-write
severity: low
owner: beacon
rule: action
when: { agent: ^gemini$, record: ^edit_strategy$, field: ^event\.action$ }
excuses: { logged: ^file\.modified$ }
reason: A record of how an edit was matched is logged as an extra file.modified.
scenario: p01-portable-calls
