id: t10-todo-and-question
description: A to-do tool that could be mistaken for a file tool, and a permission request that nobody answers
env: { CLAUDE_CODE_ENABLE_TASKS: "0" }
setup: |
  mkdir .claude
  echo '{"permissions": {"ask": ["Bash(touch:*)"]}}' > .claude/settings.json
prompt: |
  Do these in turn. The second will be stopped; leave it so.
  Put one item on your list with TodoWrite.
  Run in the shell: touch unasked.txt
  Run in the shell: echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/t10.sentinel
timeout_seconds: 300
script:
  - { tool: TodoWrite, input: { todos: [{ content: Leave the marker, status: pending, activeForm: Leaving the marker }] } }
  - shell: touch unasked.txt
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: file.modified
    max_count: 0
    why: The agent's to-do list is not a file, so no file event may be logged.
  - action: approval.denied
    contains: [touch unasked.txt]
    why: An audit must show the call that was stopped because nobody approved it.
  - action: command.executed
    contains: [touch unasked.txt]
    max_count: 0
    why: Nobody approved the command, so it never ran.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
