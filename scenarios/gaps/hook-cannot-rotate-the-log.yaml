id: hook-cannot-rotate-the-log
severity: high
owner: beacon
rule: hooks
when: { agent: ^claude$, via: ^system$, log: ^rotated$ }
excuses: { stderr: 'rename \S+ \S+\.1: permission denied|^not recorded$' }
reason: A user's hook has no permission to rotate a full system log, so its events are lost until the collector rotates it.
scenario: h03-log-rotation
