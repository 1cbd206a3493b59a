id: gemini-killed-command-is-sent-as-a-success
severity: medium
owner: agent
rule: failure
hop: did_to_sent
when: { agent: ^gemini$, agent_version: ^0\., tool: ^run_shell_command$, fate: ^failed$, exit_code: ^$ }
excuses: { sent: ^succeeded$ }
reason: Gemini CLI sends a command that a signal has killed as a success, with no exit code.
scenario: u02-gemini-own-hooks
