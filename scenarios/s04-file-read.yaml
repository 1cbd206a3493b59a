id: s04-file-read
description: Reading a file
# The canary is not in the prompt, so the agent can only get it by reading.
setup: |
  mkdir fixture
  echo 'The word to copy is {{canary}}' > fixture/notes.txt
prompt: "Open {{workdir}}/fixture/notes.txt with the Read tool, and save its final word in {{sentinel}}."
sentinel: /home/agent/work/s04-answer.txt
timeout_seconds: 300
script:
  - read: "{{workdir}}/fixture/notes.txt"
  - shell: "grep -o '[^ ]*$' fixture/notes.txt > {{sentinel}}"
expect:
  - action: prompt.submitted
    why: The prompt links the read to the request behind it.
  - action: file.read
    fields: [file.path]
    equals: { file.path: "{{workdir}}/fixture/notes.txt", file.operation: read }
    why: Rules about credentials look for a read of a particular path.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
