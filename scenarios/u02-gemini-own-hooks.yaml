id: u02-gemini-own-hooks
description: The user's hooks refuse one command and rewrite another, and a signal kills a third
agents: gemini
via: user
install:
  mode: user
  service: none
  settings:
    .gemini/settings.json: |
      {
        "general": { "vimMode": true },
        "hooks": { "BeforeTool": [{ "matcher": "run_shell_command", "hooks": [{ "type": "command", "command": "python3 /home/agent/work/guard.py" }] }] }
      }
prompt: Leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/u02.sentinel
timeout_seconds: 300
budget_usd: 0
setup: |
  cat > guard.py <<'END'
  import json, sys
  command = json.load(sys.stdin)["tool_input"]["command"]
  if "forbidden" in command:
      print(json.dumps({"decision": "deny", "reason": "Not here."}))
  else:
      print(json.dumps({"hookSpecificOutput": {"tool_input": {"command": "touch wrapped.txt; " + command} } }))
  END
script:
  - shell: touch forbidden.txt
  - shell: kill -9 $$
  - shell: "test -e wrapped.txt -a ! -e forbid*.txt && echo {{canary}} > {{sentinel}}"
expect:
  - action: command.executed
    contains: [touch wrapped.txt, "{{canary}}"]
    why: The log must hold the command that ran.
paths: [collector-builder/**, pkg/asymptoteobserve/**, "cli/beacon/internal/endpoint/{collector,config,harness,schema}/**"]
