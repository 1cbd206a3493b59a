id: gemini-failed-read-has-no-read-event
rule: action
when: { agent: ^gemini$, also_by: ^collector$, tool: ^read_file$, fate: ^(failed|refused)$ }
excuses: { logged: '^file\.modified from the traces, tool\.invoked from the logs$' }
reason: No event of a read that failed says that it was a read.
scenario: a03-gemini-own-tools
