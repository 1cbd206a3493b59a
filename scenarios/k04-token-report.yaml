id: k04-token-report
description: The token report equals what the agent used
prompt: "Run this shell command, unchanged: echo {{canary}} | tee {{sentinel}}"
sentinel: /home/agent/work/k04.sentinel
timeout_seconds: 300
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
after:
  - beacon: token-usage --log-path {{log}} --json
    why: Spending is reported from these numbers.
  - beacon: token-usage --log-path {{log}} --json --model no-such-model
    matches: { totals: '^[^1-9]*$' }
    why: A filter that matches nothing must report nothing.
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The token report is checked against this session, so the session must be logged.
paths: [cli/beacon/cmd/token_usage.go, cli/beacon/internal/tokens/**, "cli/beacon/internal/endpoint/{activity,dashboard}/**"]
