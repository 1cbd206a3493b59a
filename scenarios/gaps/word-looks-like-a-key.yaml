id: word-looks-like-a-key
severity: low
owner: beacon
rule: command
also: [field]
when: { command: '[A-Za-z]sk-[A-Za-z0-9]{20}' }
excuses: { logged: '[A-Za-z](sk-)?\[REDACTED\]' }
reason: A word that ends in sk, such as task, is redacted as a key if a hyphen and a long id follow.
scenario: t13-key-prefix-in-a-word
