id: uninstall-leaves-files
severity: low
owner: by_design
rule: leftovers
excuses: { logged: '^file: ((~|/home/agent)/\.beacon/(endpoint/collector\.out|claude/hooks\.log|endpoint/hooks/beacon-hooks)|/etc/beacon/endpoint/(collector\.out|hooks/beacon-hooks))$' }
reason: An uninstall leaves the collector's output file, the hooks' program and the hooks' own log.
scenario: i01-install-supervised
