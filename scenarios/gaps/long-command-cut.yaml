id: long-command-cut
severity: high
owner: beacon
rule: command
when:
  agent: ^claude$
  sent.event.name: ^tool_result$
  sent.tool_input: '…\[[0-9]+ chars\]'
excuses:
  copy_of: ^tool_input\.command$
  logged: '…\[[0-9]+ chars\]$'
reason: Only the first 128 characters of a command longer than 512 are logged. Its approval event has the whole command.
scenario: t03-long-commands
