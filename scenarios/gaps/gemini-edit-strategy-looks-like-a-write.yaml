id: gemini-edit-strategy-looks-like-a-write
rule: action
when: { agent: ^gemini$, record: ^edit_strategy$, field: ^event\.action$ }
excuses: { logged: ^file\.modified$ }
reason: A note on how an edit was matched is logged as another file.modified.
scenario: p01-portable-calls
