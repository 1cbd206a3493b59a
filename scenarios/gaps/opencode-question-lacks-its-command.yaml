id: opencode-question-lacks-its-command
severity: low
owner: beacon
rule: command
when: { agent: ^opencode$, kind: ^hook-permission$, field: ^(command|tool)\.command$ }
excuses: { logged: ^$ }
reason: A request for permission is logged without its command, which the hook was given.
scenario: u03-opencode-own-rules
