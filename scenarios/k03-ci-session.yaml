id: k03-ci-session
description: A session between `ci start` and `ci finish`, and the exit code of a wrapped command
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
    why: A CI job must fail if it requires more events than were logged.
  - beacon: ci exec --require-telemetry=false --log-path other.jsonl -- sh -c 'echo from the child; exit 7'
    exit: 7
    contains: from the child
    why: A job that fails must still fail when Beacon wraps it. This also proves that the session's ports were freed.
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: A step between `ci start` and `ci finish` must be captured with only the variables that it is given.
paths: [cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**]
