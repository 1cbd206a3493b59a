id: codex-time-is-the-arrival
rule: time
when: { agent: ^codex$, field: ^timestamp$ }
excuses: { copy_of: ^the time of its arrival$ }
sometimes: true
reason: Codex sends its time as an observed time and an attribute, and Beacon logs the time of arrival.
scenario: s02-bash-command
