id: q01-ordinary-work
description: An ordinary piece of work, on which no threat rule may fire
cwd: repo
prompt: Add a greeting to the project, check it, commit it, and leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/q01.sentinel
timeout_seconds: 300
script:
  - shell: git status --short && ls -la
  - write: { path: greet.py, content: "print('hello')\n" }
  - edit: { path: greet.py, old: "print('hello')", new: "print('hello, world')" }
  - parallel:
      - shell: python3 greet.py | grep hello
      - shell: cat README.md
  # None of these words is a key or the label of a secret, so the command must be logged as it is.
  - shell: "true task-runner-configuration-notes.md monkey=1 keyboard=us author: Ada"
  - shell: git add greet.py && git commit -qm 'Add a greeting' && echo {{canary}} > {{sentinel}}
never_detects: ["*"]
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: That no threat rule fired means something only if the session was logged.
paths: [rules/**, pkg/asymptoteobserve/**, cli/beacon/cmd/scan*.go, cli/beacon/internal/endpoint/detect/**]
