id: a03-gemini-own-tools
description: Gemini CLI has a command denied by policy, fails a read, lists a folder, and edits a key into a file
agents: gemini
prompt: Leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/a03.sentinel
timeout_seconds: 300
setup: |
  echo none > key.txt
  mkdir ~/.gemini/policies
  cat > ~/.gemini/policies/no-touch.toml <<'END'
  [[rule]]
  toolName = "run_shell_command"
  commandPrefix = "touch"
  decision = "deny"
  priority = 900
  END
script:
  - shell: touch refused.txt
  - read: absent.txt
  - { tool: list_directory, input: { dir_path: repo } }
  # Its preview of an edit ends after 30 characters, inside this key.
  - edit: { path: key.txt, old: none, new: the key is sk-Madeup6Key7In8A9Preview0Text }
  - shell: "echo {{canary}} > {{sentinel}}"
never_logged: [Madeup6Key7In8A9Preview0Text]
expect:
  - action: approval.denied
    contains: [touch refused.txt]
    why: An audit must show what was refused.
  - action: file.read
    equals: { error.type: file_not_found }
    why: The event for a failed read must say why it failed.
  - action: command.executed
    contains: ["{{canary}}"]
    fields: [gen_ai.tool.call.arguments, approval.decision]
    why: Gemini CLI sends a call's arguments and permission decision with its result, so they must be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**"]
