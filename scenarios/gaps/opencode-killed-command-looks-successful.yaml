id: opencode-killed-command-looks-successful
severity: medium
owner: beacon
fault: failed-call-looks-successful
rule: failure
also: [action]
when: { agent: ^opencode$, kind: ^hook-after$, tool: ^bash$, failed: ^yes$, exit_code: ^$, field: ^(error\.type|event\.action)$ }
excuses: { logged: ^(command\.executed)?$ }
instead: { event.action: ^command\.executed$ }
reason: A command that was killed at its timeout is logged like one that succeeded.
scenario: u03-opencode-own-rules
