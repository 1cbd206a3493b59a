id: copilot-tool-command-is-the-arguments
severity: low
owner: by_design
fault: tool-command-is-the-arguments
rule: command
when: { agent: ^copilot$, field: ^tool\.command$ }
excuses: { copy_of: '^the call''s arguments$' }
reason: tool.command holds all the arguments of a call, even if the call runs no command.
scenario: s02-bash-command
