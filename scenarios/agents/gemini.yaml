title: Gemini CLI
harness: gemini
logged_as: gemini_cli

package: "@google/gemini-cli"
version: 0.72.0
integrity:
  0.72.0: sha512-xPmxRGr5Aur4/Kru8qdLNYxpXgc68UcHeQiu4Kt96HqH+5SMU32ND66tZCtgTkYeCC2uKrGP6MzIepOk/yl5ww==
script: bundle/gemini.js
# Optimising its WebAssembly parser of shell commands would take a third of a short session.
node_args: --liftoff-only
warm_up: --version

api: gemini
env:
  GOOGLE_GEMINI_BASE_URL: "{{model_url}}"
  GEMINI_CLI_NO_RELAUNCH: "true"
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  NODE_COMPILE_CACHE: "{{cache}}"
content_variables: { GEMINI_TELEMETRY_LOG_PROMPTS: [prompt, command] }
settings:
  .gemini/settings.json:
    security: { auth: { selectedType: gemini-api-key } }
    privacy: { usageStatisticsEnabled: false }
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: "{{attempts}}" }
    # A script may repeat a call on purpose.
    model: { disableLoopDetection: true }
    mcpServers: "{{mcp_servers}}"
# Unless a model is named, it first asks another model which one to use.
args: [--yolo, --model=gemini-2.5-pro, --output-format=stream-json]
resume: --resume=latest

tools:
  shell: { tool: run_shell_command, input: { command: "{{command}}" } }
  read: { tool: read_file, input: { file_path: "{{path}}" } }
  write: { tool: write_file, input: { file_path: "{{path}}", content: "{{content}}" } }
  edit:
    tool: replace
    input: { file_path: "{{path}}", old_string: "{{old}}", new_string: "{{new}}", instruction: Replace the text. }
  mcp: { tool: "mcp_{{server}}_{{tool}}", input: "{{input}}" }
  subagent: { tool: invoke_agent, input: { agent_name: generalist, prompt: "{{prompt}}" } }
  other:
    glob: { kind: search }
    grep_search: { kind: search }
    list_directory: { kind: search }
    web_fetch: { kind: fetch }
    google_web_search: { kind: fetch }
