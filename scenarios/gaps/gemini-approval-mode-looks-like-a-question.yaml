id: gemini-approval-mode-looks-like-a-question
severity: low
owner: by_design
rule: action
when: { agent: ^gemini$, record: ^plan\.approval_mode_duration$, field: ^event\.action$ }
excuses: { logged: ^approval\.requested$ }
reason: A record of the time spent in an approval mode is logged as approval.requested.
scenario: s01-hello
