id: a05-codex-code-mode
description: In Codex's code mode, a program that the model wrote runs commands and patches two files
agents: codex
via: [user, system]
prompt: Leave {{canary}} in {{sentinel}}, with one program.
sentinel: /home/agent/work/a05.sentinel
timeout_seconds: 300
# Nearly all of Codex's models work in this mode.
setup: mkdir -p ~/.codex && printf '\n[features]\ncode_mode_only = true\n' >> ~/.codex/config.toml
script:
  - tool: exec
    input: |
      await tools.exec_command({ cmd: "echo failing; exit 3" });
      await tools.apply_patch("*** Begin Patch\n*** Add File: {{workdir}}/second.txt\n+two\n*** Add File: {{workdir}}/first.txt\n+one\n*** End Patch");
      text((await tools.exec_command({ cmd: "echo {{canary}} > {{sentinel}}" })).output);
expect:
  - action: command.executed
    matches: { command.command: "^echo {{canary}}" }
    why: Each command must have its own event, and not appear only inside the program's text.
  - action: file.modified
    equals: { file.path: "{{workdir}}/first.txt" }
    why: Each file of a patch must be named.
  - action: file.modified
    equals: { file.path: "{{workdir}}/second.txt" }
    why: Each file of a patch must be named.
paths: [collector-builder/**, pkg/asymptoteobserve/**, "cli/beacon/internal/endpoint/{collector,config,harness,schema}/**"]
