id: opencode-rm-deletes-what-never-was
severity: low
owner: beacon
rule: expectation
when: { agent: ^opencode$, did: '^a02-opencode-own-events: .*never-made' }
excuses: { logged: '^wanted none, and found 1:' }
reason: Beacon's plugin infers deletions from a command's text, so it logs one for a file that never existed.
scenario: a02-opencode-own-events
