title: OpenCode
harness: opencode
logged_as: opencode

package: "opencode-linux-{{arch}}"
tags_from: opencode-ai
version: 1.19.5
integrity:
  1.19.5: sha512-i1qh7VooLGML9xX6ud93y0JA8j/1aPeDYRKjsmYXrJX1TjIWHgBBMkEbEJPZthpWbsJg//XfBgR6Kb7+NPaJiQ==
executables: bin/opencode

api: anthropic-messages
env:
  OPENCODE_DISABLE_AUTOUPDATE: "true"
  OPENCODE_DISABLE_DEFAULT_PLUGINS: "true"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "true"
  OPENCODE_DISABLE_MODELS_FETCH: "true"
  # Preparing its own list of every model takes half of a short session.
  OPENCODE_MODELS_PATH: /home/agent/.config/opencode/models.json
  # When any plugin is present, it would otherwise wait for a download.
  npm_config_offline: "true"
  # It does not notice a shell that a signal has killed until this limit, which is two minutes otherwise.
  OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS: "60000"
  # A session is over before Bun's optimising compilers repay their time.
  BUN_JSC_useDFGJIT: "0"
  # Garbage is collected seldom and on one thread, which costs less where runs share the cores.
  BUN_JSC_gcMaxHeapSize: "300000000"
  BUN_JSC_useConcurrentGC: "0"
  BUN_JSC_numberOfGCMarkers: "1"
settings:
  .config/opencode/opencode.json:
    autoupdate: false
    share: disabled
    snapshot: false
    permission: allow
    provider: { anthropic: { options: { baseURL: "{{model_url}}/v1" } } }
    mcp: "{{mcp_servers}}"
  .config/opencode/models.json:
    anthropic:
      id: anthropic
      name: Anthropic
      env: [ANTHROPIC_API_KEY]
      npm: "@ai-sdk/anthropic"
      models:
        claude-sonnet-4-5:
          id: claude-sonnet-4-5
          name: Claude Sonnet 4.5
          release_date: "2025-09-29"
          attachment: true
          reasoning: true
          temperature: true
          tool_call: true
          modalities: { input: [text, image, pdf], output: [text] }
          cost: { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 }
          limit: { context: 200000, output: 64000 }
  # These two make its plugin package look installed. It would otherwise try to install that, while
  # holding a lock that delays its next process.
  .config/opencode/package-lock.json: { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } }
  .config/opencode/node_modules/.keep: ""
mcp_server: { type: local, command: "{{command}}" }
args: [run, --format=json, --thinking, --title=Scripted, --model=anthropic/claude-sonnet-4-5]
resume: --continue

tools:
  shell: { tool: bash, input: { command: "{{command}}" } }
  read: { tool: read, input: { filePath: "{{path}}" } }
  write: { tool: write, input: { filePath: "{{path}}", content: "{{content}}" } }
  edit: { tool: edit, input: { filePath: "{{path}}", oldString: "{{old}}", newString: "{{new}}" } }
  mcp: { tool: "{{server}}_{{tool}}", input: "{{input}}" }
  subagent: { tool: task, input: { description: "{{description}}", prompt: "{{prompt}}", subagent_type: general } }
  other:
    glob: { kind: search, path: path }
    grep: { kind: search, path: path }
    webfetch: { kind: fetch }
    websearch: { kind: fetch }
