id: h03-log-rotation
description: The log fills up during the session, and is rotated
agents: claude
via: [system, user]
# Blank lines bring the log to within 200 bytes of the size at which Beacon rotates it.
setup: |
  cat > fill.sh <<'END'
  for log in /var/log/beacon-agent ~/.beacon/endpoint/logs; do
    [ -d "$log" ] && log=$log/runtime.jsonl && touch -a "$log" 2> /dev/null
    [ -f "$log" ] && yes "$(printf %999s)" | head -c $((10 * 1024 * 1024 - 200 - $(wc -c < "$log"))) >> "$log" && exit 0
  done
  exit 1
  END
prompt: |
  Run each line as its own shell command:
  sh fill.sh && touch full
  test -e full && echo {{canary}} > {{sentinel}}
sentinel: /home/agent/work/h03.sentinel
timeout_seconds: 300
script:
  - shell: sh fill.sh && touch full
  - shell: "test -e full && echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: [fill.sh]
    why: The event that does not fit in the full log must be the first in the new file.
  - action: command.executed
    contains: ["{{canary}}"]
    why: Logging must go on after a rotation.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
