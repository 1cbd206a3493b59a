id: copilot-command-is-missing
rule: command
when: { agent: ^copilot$, field: ^command\.command$ }
excuses: { logged: ^$ }
reason: A shell call is logged without command.command.
scenario: s02-bash-command
