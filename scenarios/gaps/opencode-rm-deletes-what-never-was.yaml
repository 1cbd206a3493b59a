id: opencode-rm-deletes-what-never-was
rule: expectation
when: { agent: ^opencode$, did: '^a02-opencode-own-events: .*never-made' }
excuses: { logged: '^wanted none, and found 1:' }
reason: The plugin reads deletions from the text of a command, so it logs one for a file that never was.
scenario: a02-opencode-own-events
