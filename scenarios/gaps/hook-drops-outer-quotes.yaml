id: hook-drops-outer-quotes
severity: low
owner: beacon
rule: command
when: { agent: ^(claude|opencode)$, kind: ^hook-, command: '^\s*"|"\s*$' }
excuses: { copy_of: ^the text without its outer quotes$ }
reason: A hook drops a double quote at the start or the end of a command.
scenario: t09-hooks-file-tools
