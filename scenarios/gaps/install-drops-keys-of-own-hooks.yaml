id: install-drops-keys-of-own-hooks
severity: high
owner: beacon
rule: settings
when: { scenario: ^u01-claude-own-settings$, field: '^\.claude/settings\.json: hooks\.PostToolUse$' }
excuses: { logged: '^\[\{"matcher":"Bash","hooks":\[\{"type":"command","command":"true"\}\]\}' }
reason: An install drops keys such as async and url from the user's own hooks. Without a url, Claude Code ignores the whole file, and nothing is captured.
scenario: u01-claude-own-settings
