id: codex-refused-command-looks-run
severity: medium
owner: beacon
fault: denial-is-not-logged
rule: decision
also: [field]
when: { agent: ^codex$, record: ^tool_result$, kind: ^decision$ }
excuses:
  field: '^(event\.action|approval\.\w+|command\.(output|duration_ms))$'
instead:
  event.action: ^command\.executed$
  approval: ^$
  command.output: "^({{sent}})?$"
  command.duration_ms: "^({{sent}})?$"
reason: A command that Codex's policy refused is logged as command.executed, with no decision.
scenario: a01-codex-own-tools
