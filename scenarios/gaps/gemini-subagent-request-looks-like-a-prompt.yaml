id: gemini-subagent-request-looks-like-a-prompt
severity: medium
owner: beacon
fault: subagent-request-looks-like-a-prompt
rule: prompt
when:
  agent: ^gemini$
  record: ^gen_ai\.client\.inference\.operation\.details$
  sent.gen_ai.input.messages: '^\[\{"role":"user","parts":\[\{"type":"text","content":"[^<]'
  field: ^prompt\.text$
excuses: { logged: . }
instead: { event.action: ^prompt\.submitted$ }
reason: Each request of a subagent to the model is logged as a prompt, with the subagent's task as its text.
scenario: s06-subagent
