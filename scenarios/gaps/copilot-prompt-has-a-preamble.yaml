id: copilot-prompt-has-a-preamble
severity: low
owner: agent
rule: prompt
hop: did_to_sent
when: { agent: ^copilot$, agent_version: ^1\. }
excuses: { sent: '^<current_datetime>', copy_of: ^the prompt with other text$ }
reason: Copilot CLI sends each prompt with the date and time in front of it.
scenario: s02-bash-command
