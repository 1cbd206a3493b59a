id: codex-typed-text-is-no-command
rule: command
when: { agent: ^codex$, tool: ^write_stdin$, field: ^command\.command$ }
excuses: { logged: ^$ }
instead: { gen_ai.tool.call.arguments: "{{expected}}" }
reason: What is typed into a running shell is logged as no command, so no rule sees it.
scenario: a01-codex-own-tools
