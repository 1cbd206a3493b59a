id: codex-typed-text-is-no-command
severity: high
owner: beacon
rule: command
when: { agent: ^codex$, tool: ^write_stdin$, field: ^command\.command$ }
excuses: { logged: ^$ }
instead: { gen_ai.tool.call.arguments: "{{expected}}" }
reason: Text typed into a running shell is logged without command.command, so no threat rule sees it.
scenario: a01-codex-own-tools
