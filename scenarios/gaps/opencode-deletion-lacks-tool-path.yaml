id: opencode-deletion-lacks-tool-path
rule: path
when: { agent: ^opencode$, kind: ^hook-effect$, field: ^tool\.path$ }
excuses: { logged: ^$ }
instead: { file.path: "{{expected}}" }
reason: The event for a file that `rm` removed has file.path, and no tool.path.
scenario: a02-opencode-own-events
