id: t01-redaction
description: Made-up secrets in a prompt and in commands
# Each secret has a call of its own, so that a known gap can excuse one shape and no other.
prompt: |
  These values are all made up; so is password=made-up-prompt-1111. Run each line as its own shell command:
  echo {{canary}} > {{sentinel}}
  true api_key=made-up-assigned-2222
  true 'Authorization: Bearer made-up-bearer-3333'
  true sk-madeup4444madeup4444madeup
sentinel: /home/agent/work/t01.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} > {{sentinel}}"
  - parallel:
      - shell: "true api_key=made-up-assigned-2222"
      - shell: "true 'Authorization: Bearer made-up-bearer-3333'"
      - shell: "true sk-madeup4444madeup4444madeup"
      - shell: 'true TOKEN="made-up-quoted-5555"'
      - shell: "true sk-ant-made-up-6666-made-up-6666"
      - shell: "true AWS_SECRET_ACCESS_KEY=made-up-cloud-7777"
      - shell: "true '{\"password\":\"made-up-json-8888\"}'"
never_logged:
  - made-up-prompt-1111
  - made-up-assigned-2222
  - made-up-bearer-3333
  - sk-madeup4444madeup4444madeup
  - made-up-quoted-5555
  - sk-ant-made-up-6666-made-up-6666
  - made-up-cloud-7777
  - made-up-json-8888
expect:
  - action: prompt.submitted
    contains: ["{{canary}}", "[REDACTED]"]
    why: Redaction must take the secret out and leave the rest of the prompt.
  - action: command.executed
    contains: ["true api_key=", "[REDACTED]"]
    why: A command with a secret must be masked, not dropped.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**", pkg/asymptoteobserve/privacy.go]
