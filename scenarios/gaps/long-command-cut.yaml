id: long-command-cut
rule: command
when:
  agent: ^claude$
  sent.event.name: ^tool_result$
  sent.tool_input: '…\[[0-9]+ chars\]'
excuses:
  copy_of: ^tool_input\.command$
  logged: '…\[[0-9]+ chars\]$'
reason: A command of over 512 characters is logged as its first 128. Its approval has it whole.
scenario: t03-long-commands
