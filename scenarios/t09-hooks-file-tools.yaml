id: t09-hooks-file-tools
description: File tools and quoted commands, as the hooks log them
via: [system, ci, user]
setup: |
  mkdir locked && chmod 555 locked
  echo '{"cells":[{"id":"one","cell_type":"code","source":["1"],"metadata":{},"outputs":[]}],"metadata":{},"nbformat":4,"nbformat_minor":5}' > sums.ipynb
prompt: |
  Do these in turn. The fourth will fail; leave it so.
  Write {{sentinel}} with a comment and the line `one`, read it, and then edit `one` to {{canary}}.
  Write {{workdir}}/locked/no.py with the one line `no`.
  Read {{workdir}}/sums.ipynb, and change its cell to `2` with NotebookEdit.
  Write {{workdir}}/plain.txt with the one line `one`, and edit `one` to `two`.
  Run in the shell: echo "{{canary}}"
sentinel: /home/agent/work/t09.py
timeout_seconds: 300
script:
  - write: { path: "{{sentinel}}", content: "# Three lines.\n\none\n" }
  - read: "{{sentinel}}"
  - edit: { path: "{{sentinel}}", old: one, new: "{{canary}}" }
  - write: { path: "{{workdir}}/locked/no.py", content: "no\n" }
  - read: "{{workdir}}/sums.ipynb"
  - { tool: NotebookEdit, input: { notebook_path: "{{workdir}}/sums.ipynb", cell_id: one, new_source: "2" } }
  - write: { path: plain.txt, content: "one\n" }
  - edit: { path: plain.txt, old: one, new: two }
  - shell: 'echo "{{canary}}"'
expect:
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    matches: { file.diff: "\\+{{canary}}" }
    via: system
    why: Only a hook sees what an edit of source code changed.
  - action: tool.failed
    equals: { file.path: "{{workdir}}/locked/no.py" }
    via: system
    why: A write that failed changed nothing, and the log must say so.
  - action: tool.invoked
    equals: { command.command: 'echo "{{canary}}"' }
    via: system
    why: A policy that reads the hook's event must see the command as it will run.
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    min_count: 2
    max_count: 2
    why: A write and an edit of source code must be logged as exactly two changes.
  - action: file.modified
    equals: { file.path: "{{workdir}}/plain.txt" }
    min_count: 2
    max_count: 2
    why: The hook handles a file that is not source code differently, and must log it too.
paths: [cli/beacon-hooks/**, pkg/asymptoteobserve/**, cli/beacon/internal/endpoint/hooks/**, cli/beacon/internal/embedded/**]
