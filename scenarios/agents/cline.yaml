title: Cline
harness: cline
logged_as: cline

package: cline
version: 3.0.57

api: openai-chat
env:
  CLINE_NO_AUTO_UPDATE: "1"
settings:
  .cline/data/settings/cline_mcp_settings.json: { mcpServers: "{{mcp_servers}}" }
setup: cline auth --provider openai-compatible --apikey made-up --modelid scripted-model --baseurl {{model_url}}/v1
args: [--json, --auto-approve, "true", "{{prompt}}"]

tools:
  shell: { tool: run_commands, input: { commands: ["{{command}}"] } }
  read: { tool: read_files, input: { files: [{ path: "{{path}}" }] } }
  write: { tool: editor, input: { path: "{{path}}", new_text: "{{content}}" } }
  edit: { tool: editor, input: { path: "{{path}}", old_text: "{{old}}", new_text: "{{new}}" } }
  mcp: { tool: "{{server}}__{{tool}}", input: "{{input}}" }
failure: '"success":false'
