id: opencode-closing-events-are-lost
severity: medium
owner: agent
rule: hooks
hop: did_to_sent
when: { agent: ^opencode$, agent_version: ^1\., kind: ^hook-(turn|after|decision)$, moment: ^closing$ }
excuses: { sent: ^$ }
sometimes: true
reason: "`opencode run` exits without waiting for the plugin's queue, so its last events may never reach the hook."
scenario: s02-bash-command
