id: t13-key-prefix-in-a-word
description: A file name that contains an API key's prefix in the middle of a word
agents: claude
prompt: Check that the task's log is there, and leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/t13.sentinel
timeout_seconds: 300
script:
  - shell: "true task-0123456789abcdef01234567.log"
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: The session must be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, pkg/asymptoteobserve/privacy.go]
