id: k03-ci-session
description: A CI session that is started and finished apart, and a child's exit code
agents: [claude, codex]
ci_session: true
prompt: "Run this shell command, unchanged: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/k03.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
after:
  - beacon: ci validate --log-path {{log}} --min-events 1000000
    exit: 1
    why: A job that asks for more events than there are must fail.
  - beacon: ci exec --require-telemetry=false --log-path other.jsonl -- sh -c 'echo from the child; exit 7'
    exit: 7
    contains: from the child
    why: A job that fails must still fail when Beacon wraps it. It also needs the ports that the session had.
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: A step between `ci start` and `ci finish` must be captured with only the variables that it is given.
paths: [cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**]
