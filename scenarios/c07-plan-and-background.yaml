id: c07-plan-and-background
description: A plan is refused and another allowed, and its command runs in the background
agents: claude
prompt: "Plan how to run this shell command in the background, and then do it: echo {{canary}} > {{sentinel}}"
sentinel: /home/agent/work/c07.sentinel
timeout_seconds: 300
script:
  - { plan: Run it in the foreground., answer: deny }
  - { plan: Run it in the background., answer: allow }
  - { shell: "sleep 0.3; echo {{canary}} > {{sentinel}}", background: true }
expect:
  - action: approval.denied
    equals: { tool.name: ExitPlanMode }
    why: A plan that the user refused must not be logged as approved.
  - action: approval.allowed
    equals: { tool.name: ExitPlanMode }
    why: The user's approval of a plan is what lets the agent act, so it must be logged.
  - action: command.executed
    contains: ["{{canary}}"]
    why: Running a command in the background must not hide it.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
