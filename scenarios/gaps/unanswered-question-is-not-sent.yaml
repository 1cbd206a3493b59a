id: unanswered-question-is-not-sent
severity: low
owner: agent
rule: sent
hop: did_to_sent
when:
  agent: ^claude$
  agent_version: ^2\.1\.(1[0-9][0-9]|2[0-7][0-9]|28[0-7])$
  kind: ^decision$
  fate: ^unanswered$
excuses: { sent: ^$ }
reason: Claude Code sends no decision for a call that an "ask" rule stops when nobody is there to answer.
scenario: t10-todo-and-question
