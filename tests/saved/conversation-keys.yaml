# Every key that conversations and paths brought. Later releases must go on reading this file as it is.
id: conversation
prompt: "Tidy up, and leave {{canary}} in {{sentinel}}."
sentinel: "{{workdir}}/done.py"
via: [system, ci]
setup: echo keep > precious.txt
script:
  - think: A plan comes first.
  - { plan: Remove one file and write another., answer: allow }
  - { shell: rm precious.txt, answer: deny }
  - api_error: 500
  - write: { path: done.py, content: "# Two lines.\none\n" }
  - compact: true
  - read: done.py
  - mcp: { server: notes, tool: save, input: { text: hi } }
  - { shell: touch started; sleep 60, interrupt_when: started }
  - user: Go on in the background.
  - { shell: echo later, background: true }
  - say: Started.
  - resume: Finish.
  - edit: { path: done.py, old: one, new: "{{canary}}" }
expect:
  - { action: prompt.submitted, contains: [Finish.], max_count: 1, why: The resumed prompt is logged once. }
  - { action: approval.requested, contains: [rm precious.txt], via: system, why: Only a hook sees the question. }
