id: hook-cannot-rotate-the-log
rule: hooks
when: { agent: ^claude$, via: ^system$, log: ^rotated$ }
excuses: { stderr: 'rename \S+ \S+\.1: permission denied|^not recorded$' }
reason: A user's hook may not rotate the full log in root's folder, so its events are lost until the collector has.
scenario: h03-log-rotation
