id: gemini-calls-are-not-classified
severity: high
owner: beacon
fault: calls-are-not-classified
rule: action
when:
  agent: ^gemini$
  kind: ^result$
  tool: ^(run_shell_command|read_file|write_file|replace)$
  field: ^event\.action$
excuses: { logged: ^tool\.invoked$ }
reason: The result of a command, a read, a write or an edit is logged as tool.invoked.
scenario: s02-bash-command
