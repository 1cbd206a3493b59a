id: codex-time-is-the-arrival
severity: low
owner: beacon
rule: time
when: { agent: ^codex$, field: ^timestamp$ }
excuses: { copy_of: ^the time of its arrival$ }
sometimes: true
reason: Codex's events get the time at which they reached Beacon, and not the time that Codex sent with them.
scenario: s02-bash-command
