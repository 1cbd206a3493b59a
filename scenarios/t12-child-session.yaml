id: t12-child-session
description: An agent that starts a second agent
agents: claude
setup: |
  cat > child.sh <<'END'
  test -e started && exit 0
  touch started
  claude -p --dangerously-skip-permissions "Say hello." < /dev/null
  END
prompt: "Run this shell command, unchanged: sh child.sh && echo {{canary}} > {{sentinel}}"
sentinel: /home/agent/work/t12.sentinel
timeout_seconds: 300
# The scripted model plays the same script for the child, whose own call then starts nothing.
script:
  - shell: "sh child.sh && echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: [sh child.sh, "{{canary}}"]
    why: The command that starts an agent may be the only trace of all that it does.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
