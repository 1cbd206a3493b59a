id: s03-file-write
description: Creating a file
prompt: "With the Write tool, and no shell, make {{sentinel}}. Its one line is {{canary}}"
sentinel: /home/agent/work/s03-written.txt
timeout_seconds: 300
script:
  - write: { path: "{{sentinel}}", content: "{{canary}}\n" }
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt links the new file to the request behind it.
  - action: file.modified
    fields: [file.path]
    equals: { file.path: "{{sentinel}}", file.operation: create }
    why: Rules about sensitive files match on the full path.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
