# It has no `harness`, because Beacon leaves its settings to the user.
title: Copilot CLI
logged_as: copilot_cli

package: "@github/copilot-linux-{{arch}}"
tags_from: "@github/copilot"
version: 1.0.102
integrity:
  1.0.102: sha512-eGHPbsP0p2QgfVZCjtbGBFZPBOJQ0DN7xIbBRAo7oG8b1zfLirQIdfI4h8Iy68Dv2cKJGJZg2/EO7W7KpIMJOw==
executables: copilot
warm_up: --help

api: anthropic-messages
key_variable: COPILOT_PROVIDER_API_KEY
env:
  COPILOT_PROVIDER_BASE_URL: "{{model_url}}"
  COPILOT_PROVIDER_TYPE: anthropic
  COPILOT_MODEL: claude-sonnet-4.5
  COPILOT_OFFLINE: "true"
  COPILOT_AUTO_UPDATE: "false"
  COPILOT_PKG_CACHE_HOME: "{{cache}}"
  NODE_COMPILE_CACHE: "{{cache}}/compiled"
  SSL_CERT_FILE: /var/tmp/beacon-sandbox/root.pem
  # Beacon's manual tells users to set these three.
  COPILOT_OTEL_ENABLED: "true"
  OTEL_EXPORTER_OTLP_ENDPOINT: http://127.0.0.1:4318
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true"
content_variables: { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: [prompt, command] }
settings:
  .copilot/mcp-config.json: { mcpServers: "{{mcp_servers}}" }
mcp_server: { type: local, command: "{{program}}", args: "{{args}}", tools: ["*"] }
args: [--allow-all, --output-format=json, --disable-builtin-mcps]
resume: --continue

tools:
  shell: { tool: bash, input: { command: "{{command}}", description: Scripted } }
  read: { tool: view, input: { path: "{{path}}" } }
  write: { tool: create, input: { path: "{{path}}", file_text: "{{content}}" } }
  edit: { tool: edit, input: { path: "{{path}}", old_str: "{{old}}", new_str: "{{new}}" } }
  mcp: { tool: "{{server}}-{{tool}}", input: "{{input}}" }
  subagent:
    tool: task
    input: { agent_type: general-purpose, name: helper, description: "{{description}}", prompt: "{{prompt}}", mode: sync }
  other:
    glob: { kind: search, path: path }
    grep: { kind: search, path: path }
    web_fetch: { kind: fetch }
