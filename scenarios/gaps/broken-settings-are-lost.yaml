id: broken-settings-are-lost
severity: high
owner: beacon
rule: settings
when: { via: ^system$, expected: "^the user's text" }
excuses: { logged: ^other text in both$ }
reason: Settings that are not valid JSON are replaced, and the next configuration overwrites their only backup.
scenario: k02-unfriendly-host
