id: copilot-prompt-has-a-preamble
rule: prompt
hop: did_to_sent
when: { agent: ^copilot$, agent_version: ^1\. }
excuses: { sent: '^<current_datetime>', copy_of: ^the prompt with other text$ }
reason: Copilot CLI sends a prompt only as the model gets it, after the date and time.
scenario: s02-bash-command
