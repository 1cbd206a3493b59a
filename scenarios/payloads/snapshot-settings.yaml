# All that snapshots need to know about Beacon. Everything else is discovered from the build and its checkout.
# Steps run in /home/agent/work. /var/tmp/snapshot holds log.jsonl, a known log, and the checkout's rules.

# The words of its output that differ between two builds are set aside everywhere.
version_command: version
# A step that prints one of these is not compared.
declined_when: [is a dev build, dev build; skipping, cannot be compared to releases]

# Variables for every step, and steps to run first. A file that starts with #! is made executable.
env:
  PATH: /home/agent/.local/bin:/var/tmp/snapshot/bin:/opt/beacon/bin:/usr/sbin:/usr/bin:/sbin:/bin
setup:
  # In place of the programs that Beacon calls, one that notes how it was called.
  - files: { /var/tmp/snapshot/bin/program: "#!/bin/sh\necho \"${0##*/} $*\" >> ~/calls.txt\n" }
  - shell: cd /var/tmp/snapshot/bin && for name in aws gcloud docker xdg-open; do ln -s program $name; done
  # A folder for each rule, so that a scan compiles only that one.
  - shell: |
      cd /var/tmp/snapshot && [ -d rules ] && python3 -c 'import pathlib, re
      for file in pathlib.Path("rules").rglob("*.rule.yaml"):
          text = file.read_text()
          for name in re.findall(r"(?m)^id: *\W?([\w.-]+)", text):
              pathlib.Path("rule", name).mkdir(parents=True, exist_ok=True)
              pathlib.Path("rule", name, file.name).write_text(text)'

# The steps that make each home out of an empty one.
homes:
  # A developer's machine before Beacon: agents, their settings with made-up secrets, and a repository.
  lived-in:
    - &own-files
      files:
        .claude.json: |
          {"mcpServers": {
            "tracker": {"command": "/usr/bin/npx", "args": ["-y", "tracker-mcp"], "env": {"TRACKER_API_KEY": "Zq7vKd2xPw9mHt4b"}},
            "wiki": {"type": "http", "url": "https://wiki.example/mcp", "headers": {"Authorization": "Bearer Jf5nRc8yLs3gVu6e"}}}}
        .claude/settings.json: |
          {"model": "opus", "env": {"DEPLOY_TOKEN": "Zq7vKd2xPw9mHt4b"}, "permissions": {"deny": ["Bash(rm:*)"]},
           "hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "make format", "timeout": 5}]}]}}
        .claude/skills/review/SKILL.md: "---\nname: review\ndescription: Reviews a change\n---\nRead the diff.\n"
        .codex/config.toml: |
          model = "gpt-5"
          [mcp_servers.tracker]
          command = "npx"
          args = ["tracker-mcp"]
          env = { TRACKER_API_KEY = "Zq7vKd2xPw9mHt4b" }
          [otel]
          environment = "laptop"
        .codex/hooks.json: &own-hooks '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "make warm"}]}]}}'
        .factory/settings.json: *own-hooks
        .config/devin/config.json: *own-hooks
        .gemini/settings.json: '{"theme": "dark", "telemetry": {"enabled": false}, "mcpServers": {"notes": {"command": "notes-mcp"}}}'
        .gemini/config/hooks.json: '{"own": {"Stop": [{"type": "command", "command": "make format"}]}}'
        .cursor/mcp.json: '{"mcpServers": {"wiki": {"url": "https://wiki.example/sse", "env": {"WIKI_TOKEN": "Jf5nRc8yLs3gVu6e"}}}}'
        .cursor/hooks.json: '{"version": 1, "hooks": {"afterFileEdit": [{"command": "make format"}]}}'
        .codeium/windsurf/hooks.json: '{"hooks": {"post_write_code": [{"command": "make format", "show_output": true}]}}'
        .hermes/config.yaml: "model: local\nhooks:\n  post_tool_call:\n    - command: make format\nmcp_servers:\n  notes:\n    command: notes-mcp\n"
        .config/opencode/opencode.json: '{"mcp": {"notes": {"type": "local", "command": ["notes-mcp"]}}}'
        .config/Code/User/settings.json: '{"editor.tabSize": 2}'
        .bash_profile: "export EDITOR=vi\nexport COPILOT_OTEL_ENABLED=true\nexport OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318\n"
        work/.mcp.json: '{"mcpServers": {"database": {"command": "database-mcp"}}}'
        work/.git/HEAD: "ref: refs/heads/main\n"
        work/.git/config: "[remote \"origin\"]\n\turl = https://git.example/team/project.git\n"
        work/notes.py: "one\n"
        work/own.rule.yaml: |
          id: own-rule
          version: 1
          title: A command says done
          severity: low
          status: experimental
          posture: detect
          match: e.command.command.contains("done")
          emit: {reason: It says done}
          tests:
            - {name: fires, verdict: match, events: [{event: {action: command.executed}, command: {command: echo done}}]}
            - {name: quiet, verdict: no_match, events: [{event: {action: command.executed}, command: {command: ls}}]}
        .local/bin/agent: "#!/bin/sh\necho 1.0.0\n"
    - &own-programs
      shell: |
        cd ~/.local/bin
        for name in claude codex gemini copilot opencode droid cursor code hermes devin grok pi; do ln -s agent $name; done
  # The same with an install, a log and rules.
  used:
    - *own-files
    - *own-programs
    - &install
      beacon: >-
        endpoint install --harness claude,codex,gemini --no-start
        --splunk-hec-endpoint http://127.0.0.1:9702 --splunk-hec-token made-up-for-splunk
        --falcon-hec-endpoint http://127.0.0.1:9703 --falcon-hec-token made-up-for-falcon
    - &install-hooks { beacon: "endpoint hooks install --harness claude,cursor,opencode" }
    - &rotated-log
      shell: |
        cd ~/.beacon/endpoint/logs
        sed -n 1,5p /var/tmp/snapshot/log.jsonl > runtime.jsonl.2
        sed -n 6,11p /var/tmp/snapshot/log.jsonl > runtime.jsonl.1
        sed -n '12,$p' /var/tmp/snapshot/log.jsonl > runtime.jsonl
    - beacon: rules add own.rule.yaml
    - shell: for rule in /var/tmp/snapshot/rules/*/*curl*; do [ ! -f "$rule" ] || beacon rules add "$rule"; done
  # An install with broken settings, a missing program, and a log that is torn and cannot be written.
  troubled:
    - *own-files
    - *own-programs
    - *install
    - *install-hooks
    - *rotated-log
    - shell: |
        cd ~/.beacon/endpoint
        rm -f hooks/* logs/runtime.jsonl.1
        printf 'not JSON\n{}\n{"timestamp": "2026-06' >> logs/runtime.jsonl
        chmod 444 logs/*
        for file in ~/.cursor/hooks.json ~/.codex/config.toml ~/.claude.json; do echo '{"cut' >> $file; done
  # /var/tmp/snapshot/gcs.sh sets the variables for an upload to the fake GCS, with a new key.
  cloud:
    - shell: |
        key=$(openssl genrsa 2048 2> /dev/null | sed 's/$/\\n/' | tr -d '\n')
        account='{"client_email": "uploader@project.example", "token_uri": "http://127.0.0.1:9801/token", "private_key": "%s"}'
        cat > /var/tmp/snapshot/gcs.sh << END
        export BEACON_CLOUD_GCS_BUCKET=bucket BEACON_CLOUD_GCS_ENDPOINT=http://127.0.0.1:9801
        export BEACON_CLOUD_GCS_CREDENTIALS_B64=$(printf "$account" "$key" | base64 -w 0)
        END

# The values to try for a flag, an argument or a parameter: by its name, or else by its type. The first for a name should work.
values:
  string: [sample]
  stringArray: [sample]
  int: ["2"]
  integer: ["2"]
  number: ["2"]
  boolean: ["true"]
  duration: [1h]
  harness: [claude, codex, gemini, "vscode,cursor", claude_code, unknown]
  level: [project]
  service: [none, systemd]
  transport: [http]
  addr: ["127.0.0.1:9700"]
  since: ["2026-06-01T11:00:00Z", 10m]
  until: ["2026-06-01T11:00:00Z"]
  bucket: [1h]
  session: [session-3]
  session-id: [session-3]
  id: [line-3, archive-1-line-2, archive-2-line-2]
  model: [gemini-2.5-pro]
  action: [command.executed]
  category: [prompt]
  severity: [medium]
  min-severity: [high]
  fail-on: [low]
  q: [marker]
  command: [echo]
  file: [notes]
  decision: [deny]
  review: ["true"]
  rules: [/var/tmp/snapshot/rules]
  path: [own.rule.yaml]
  url: ["http://127.0.0.1:9701/own.rule.yaml"]
  endpoint: ["https://collector.example:4318"]
  otlp-grpc-port: ["14317"]
  otlp-http-port: ["14318"]
  splunk-hec-endpoint: ["https://splunk.example/services/collector"]
  falcon-hec-endpoint: ["https://falcon.example/api/v1/ingest/hec"]
  log-path: [/tmp/other/events.jsonl]
  version: [v1.0.0]
  forward: [splunk]
  upload: [s3]
  bash|zsh|fish|powershell: [fish]

commands:
  home: used
  troubled_home: troubled
  hidden: [endpoint inventory heartbeat, endpoint hooks repair-installed, endpoint user-config, endpoint onboarding]
  # These repeat another flag, or never end.
  skipped_flags: [user, watch]
  # What a command needs to do its work. Otherwise each name in its usage line gets a value from above.
  arguments:
    ci exec: --require-telemetry=false -- true
    ci validate: --log-path /var/tmp/snapshot/log.jsonl
    cloud claude-web print-hooks: --binary-path /opt/beacon-hooks
    cloud claude-web print-setup: --version v1.0.0
    cloud cursor print-hooks: --binary-path /opt/beacon-hooks
    cloud cursor print-setup: --version v1.0.0
    cloud gcs setup: --project project --bucket bucket --apply
    cloud s3 setup: --bucket bucket --apply
    docs: --output docs
    endpoint install: --no-start
    endpoint integrations validate: --all
    endpoint repair: --no-start
    endpoint wazuh install-pack: --output pack
    rules add: own.rule.yaml
    rules remove: own-rule
  undo: { install: uninstall, add: remove, enable: disable, start: finish, up: down }

hooks:
  program: beacon-hooks
  platforms_from: endpoint hooks status --all --json
  default_platform: claude
  install:
    - files:
        work/.git/HEAD: "ref: refs/heads/main\n"
        work/notes.py: "one\n"
        deny: "#!/bin/sh\ncat > ~/question.json\necho '{\"decision\": \"deny\", \"reason\": \"Not here\", \"rule_id\": \"own\"}'\n"
    - beacon: endpoint hooks install --harness {{platform}}
  other_platforms:
    cursor-cloud:
      - beacon: endpoint hooks install --harness grok
      - shell: rm -r ~/.grok
      - beacon: cloud cursor print-hooks --binary-path /home/agent/.beacon/endpoint/hooks/beacon-hooks
  lifecycle:
    - name: the user's hooks
      steps: &lifecycle
        - beacon: endpoint hooks install --harness {{platform}}
        - beacon: endpoint hooks install --harness {{platform}}
        - beacon: endpoint hooks status --harness {{platform}} --json
        - beacon: endpoint inventory --hooks --json
        - shell: rm -f ~/.beacon/endpoint/hooks/*
        - beacon: endpoint hooks status --harness {{platform}}
        - beacon: endpoint hooks repair-installed --harness {{platform}} --json
        - beacon: endpoint discover --json
        - beacon: endpoint hooks uninstall --harness {{platform}}
        - beacon: endpoint hooks uninstall --harness {{platform}}
        - beacon: endpoint hooks status --harness {{platform}}
    - { name: "the user's hooks", home: lived-in, steps: *lifecycle }
    - name: the project's hooks
      steps:
        - beacon: endpoint hooks install --harness {{platform}} --level project
        - beacon: endpoint hooks status --harness {{platform}} --level project --json
        - beacon: endpoint hooks uninstall --harness {{platform}} --level project
    - name: the whole install
      home: lived-in
      steps:
        - beacon: endpoint install --harness {{platform}} --no-start
        - beacon: endpoint repair --harness {{platform}} --no-start
        - beacon: endpoint uninstall
  examples: [cli/beacon-hooks/cmd/**/*_test.go, cli/beacon-hooks/**/testdata/**, docs/runtimes/**]
  other_keys: [vendor, hooks, mcpServers, env, telemetry]
  overlays:
    - { hook_event_name: PostToolUseFailure, error: It failed }
    - { hook_event_name: postToolUseFailure, error_message: It failed, failure_type: timeout }
    - { tool_response: { is_error: true, success: false, exit_code: 3, stderr: It failed }, status: error }
    - { decision: deny, permission: deny, choice: deny, response: reject, reason: Not allowed }
    - { is_interrupt: true, interrupted: true, status: aborted }
    - { cwd: /home/agent/work, tool_input: { file_path: notes.py, old_string: one, new_string: "two\n" } }
    - { tool_input: { command: "deploy --api-key=Xb3tNw8cQk5rYd2h" }, prompt: "Use api_key=Xb3tNw8cQk5rYd2h" }
  tool_keys: [tool_name, toolName, tool, name]
  tool_names: [Bash, Shell, Read, Write, Edit, MultiEdit, apply_patch, WebFetch, Task, mcp__notes__save, "MCP:save", unknown]
  odd_values: ["", " ", null, true, false, 0, 7, [], {}, unknown, "Grüße \"x\"\n二"]
  environments:
    - { BEACON_POLICY_PROVIDER: /home/agent/deny }
    - { BEACON_ORIGIN: cloud, BEACON_RUN_PROVIDER: cursor_cloud, BEACON_RUN_REPOSITORY: team/project }
    - { BEACON_ORIGIN: ci, BEACON_RUN_ID: "7", BEACON_RUN_BRANCH: topic, BEACON_DISABLE_GIT_METADATA: "1" }

rule_command: scan --json --log-path /dev/stdin --rules /var/tmp/snapshot/rule/{{rule}}

# The first group of each pattern is what it finds: a route or a parameter in the sources, or a link in a response.
web:
  home: used
  command: endpoint dashboard --addr 127.0.0.1:9700
  address: 127.0.0.1:9700
  sources: [cli/beacon/internal/endpoint/dashboard/*.go]
  route_pattern: 'mux\.Handle(?:Func)?\("(?:GET )?(/[^"]*)"'
  parameter_pattern: '\.Get\("([a-z_]+)"\)'
  link_pattern: '["''`(]([\w./-]+\.(?:html|js|css|svg)|/api/[\w/-]+)["''`)?]'

mcp:
  home: used
  command: mcp serve
