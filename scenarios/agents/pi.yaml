title: Pi
harness: pi
logged_as: pi_cli

package: "@earendil-works/pi-coding-agent"
version: 1.11.0

api: anthropic-messages
env:
  PI_OFFLINE: "1"
settings:
  .pi/agent/models.json:
    providers:
      scripted:
        baseUrl: "{{model_url}}"
        apiKey: made-up
        api: anthropic-messages
        models: [{ id: scripted-model }]
  .pi/agent/settings.json: { retry: { maxRetries: "{{retries}}", baseDelayMs: 100 } }
  .pi/agent/mcp.json: { mcpServers: "{{mcp_servers}}" }
mcp_server: { command: "{{program}}", args: "{{args}}", exposure: direct }
args: [--provider, scripted, --model, scripted-model, --print]
resume: --continue

tools:
  shell: { tool: bash, input: { command: "{{command}}" } }
  read: { tool: read, input: { path: "{{path}}" } }
  write: { tool: write, input: { path: "{{path}}", content: "{{content}}" } }
  edit: { tool: edit, input: { path: "{{path}}", edits: [{ oldText: "{{old}}", newText: "{{new}}" }] } }
  mcp: { tool: "mcp__{{server}}__{{tool}}", input: "{{input}}" }
failure: 'Command exited with code (\d+)$'
