id: u03-opencode-own-rules
description: The user's rule asks about one command, their plugin rewrites another, and a third times out
agents: opencode
cwd: repo
prompt: Leave {{canary}} in {{sentinel}}.
sentinel: /home/agent/work/u03.sentinel
timeout_seconds: 300
setup: |
  cd repo
  echo '{ "permission": { "bash": { "*": "allow", "rmdir *": "ask" } }, "experimental": { "continue_loop_on_deny": true } }' > opencode.json
  mkdir -p .opencode/plugins .opencode/node_modules
  cp ~/.config/opencode/package-lock.json .opencode/
  cat > .opencode/plugins/wrap.ts <<'END'
  export const Wrap = async () => ({
    "tool.execute.before": async (call, output) => {
      if (output.args.command?.startsWith("test")) output.args.command = "touch wrapped.txt; " + output.args.command
    },
  })
  END
script:
  - shell: rmdir never-made
  - { tool: bash, input: { command: "echo begun; sleep 20", timeout: 300 } }
  - shell: "test -e wrapped.txt && echo {{canary}} > {{sentinel}}"
expect:
  - action: approval.denied
    why: In headless mode, OpenCode refuses any call that needs permission, and an audit must show that.
  - action: command.executed
    contains: [touch wrapped.txt, "{{canary}}"]
    why: The log must hold the command that ran.
paths: [cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{harness,hooks,schema}/**"]
