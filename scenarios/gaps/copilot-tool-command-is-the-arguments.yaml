id: copilot-tool-command-is-the-arguments
rule: command
when: { agent: ^copilot$, field: ^tool\.command$ }
excuses: { copy_of: '^the call''s arguments$' }
reason: tool.command holds all the arguments of a call, also of one that runs no command.
scenario: s02-bash-command
