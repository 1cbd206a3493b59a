id: todo-list-looks-like-a-file
severity: low
owner: beacon
rule: action
when: { agent: ^claude$, kind: ^result$, tool: ^TodoWrite$, field: ^event\.action$ }
excuses: { logged: ^file\.modified$ }
reason: TodoWrite touches no file, and is logged as file.modified because of its name.
scenario: t10-todo-and-question
