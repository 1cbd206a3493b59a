id: c02-prompts-and-resume
description: Three prompts, the last in a new process that continues the session
via: [system, ci, user]
prompt: "Write {{workdir}}/notes.txt with the one line `first`."
sentinel: /home/agent/work/notes.txt
timeout_seconds: 300
script:
  - think: One line will do.
  - write: { path: notes.txt, content: "first\n" }
  - say: Written.
  - user: "Now run this shell command: echo second"
  - shell: echo second
  - resume: In that same file, edit `first` to {{canary}}.
  - edit: { path: notes.txt, old: first, new: "{{canary}}" }
expect:
  - action: prompt.submitted
    min_count: 3
    max_count: 3
    why: Every prompt is a request of its own, and none may be lost or repeated when a session is resumed.
  - action: prompt.submitted
    contains: ["{{canary}}"]
    after: command.executed
    why: A resumed session keeps its id, so that rules can follow a sequence across processes.
  - action: file.modified
    equals: { file.path: "{{sentinel}}", file.operation: modify }
    why: The second process must be logged as fully as the first.
  - action: session.started
    min_count: 2
    via: system
    why: Each process must log its own start of the session.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
