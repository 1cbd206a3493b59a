id: gemini-failed-read-has-no-read-event
severity: low
owner: beacon
rule: action
when: { agent: ^gemini$, also_by: ^collector$, tool: ^read_file$, fate: ^(failed|refused)$ }
excuses: { logged: '^file\.modified from the traces, tool\.invoked from the logs$' }
reason: A read that fails is never logged as a read.
scenario: a03-gemini-own-tools
