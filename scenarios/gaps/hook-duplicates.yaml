id: hook-duplicates
severity: medium
owner: beacon
rule: once
when: { agent: ^claude$, via: ^(user|system)$, also_by: ^hook$ }
excuses: { logged: ^1 by a hook and 1 by OTLP$ }
reason: An install with hooks logs each action twice, once from a hook and once from OTLP.
scenario: i02-install-systemd
