# Its MCP servers, its patches and the suffix of its package's version are in src/agent/codex.
title: Codex
harness: codex
logged_as: codex_cli
via: [ci, user, system]

package: "@openai/codex"
version: 0.177.3
integrity:
  0.177.3: sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==
executables:
  - "vendor/{{cpu}}-unknown-linux-musl/bin/codex"
  - "vendor/{{cpu}}-unknown-linux-musl/bin/codex-code-mode-host"

api: openai-responses
env:
  SSL_CERT_FILE: /var/tmp/beacon-sandbox/root.pem
# The settings are arguments, because `beacon ci exec` gives Codex another home directory.
args:
  - exec
  - --json
  - --skip-git-repo-check
  - --dangerously-bypass-approvals-and-sandbox
  # Codex chooses its tools by the model's name. With this one they are plain functions, unless a scenario turns on code mode.
  - --model=gpt-5.5
  - --config=model_provider=scripted
  - '--config=model_providers.scripted={name="scripted",base_url="{{model_url}}/v1",env_key="OPENAI_API_KEY",request_max_retries={{retries}},stream_max_retries=0}'
  - --config=check_for_update_on_startup=false
  - --config=feedback.enabled=false
  - --config=features.plugins=false
  - --config=features.apps=false
  - --config=features.remote_plugin=false
# The last item makes it read the prompt from its standard input.
resume: [resume, --last, "-"]

tools:
  # The wait is the longest that Codex allows before it reports back to the model.
  shell: { tool: exec_command, input: { cmd: "{{command}}", yield_time_ms: 30000 } }
  subagent: { tool: multi_agent_v1__spawn_agent, input: { message: "{{prompt}}" } }
