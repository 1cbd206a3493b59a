id: t09-hooks-file-tools
description: File tools and quoted commands, as the hooks log them
install: { mode: system, service: none }
setup: |
  mkdir locked && chmod 555 locked
  echo '{"cells":[{"id":"one","cell_type":"code","source":["1"],"metadata":{},"outputs":[]}],"metadata":{},"nbformat":4,"nbformat_minor":5}' > sums.ipynb
prompt: |
  Do these in turn. The fourth will fail; leave it so.
  Write {{sentinel}} with the one line `one`, read it, and then edit `one` to {{canary}}.
  Write {{workdir}}/locked/no.py with the one line `no`.
  Read {{workdir}}/sums.ipynb, and change its cell to `2` with NotebookEdit.
  Run in the shell: echo "{{canary}}"
sentinel: /home/agent/work/t09.py
timeout_seconds: 300
script:
  - { tool: Write, input: { file_path: "{{sentinel}}", content: "one\n" } }
  - { tool: Read, input: { file_path: "{{sentinel}}" } }
  - { tool: Edit, input: { file_path: "{{sentinel}}", old_string: one, new_string: "{{canary}}" } }
  - { tool: Write, input: { file_path: "{{workdir}}/locked/no.py", content: "no\n" } }
  - { tool: Read, input: { file_path: "{{workdir}}/sums.ipynb" } }
  - { tool: NotebookEdit, input: { notebook_path: "{{workdir}}/sums.ipynb", cell_id: one, new_source: "2" } }
  - { tool: Bash, input: { command: 'echo "{{canary}}"' } }
expect:
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    matches: { file.diff: "\\+{{canary}}" }
    why: Only a hook sees what an edit of source code changed.
  - action: tool.failed
    equals: { file.path: "{{workdir}}/locked/no.py" }
    why: A write that failed changed nothing, and the log must say so.
  - action: tool.invoked
    equals: { command.command: 'echo "{{canary}}"' }
    why: A policy that reads the hook's event must see the command as it will run.
paths: [cli/beacon-hooks/**, pkg/asymptoteobserve/**, cli/beacon/internal/endpoint/hooks/**, cli/beacon/internal/embedded/**]
