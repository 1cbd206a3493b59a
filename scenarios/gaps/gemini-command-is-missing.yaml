id: gemini-command-is-missing
severity: high
owner: beacon
fault: command-is-missing
rule: command
when: { agent: ^gemini$, kind: ^(result|decision)$, field: ^command\.command$ }
excuses: { logged: ^$ }
instead: { gen_ai.tool.call.arguments: "{{expected}}" }
reason: A shell call is logged without command.command. The command is only among its arguments.
scenario: s02-bash-command
