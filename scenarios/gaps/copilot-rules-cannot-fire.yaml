id: copilot-rules-cannot-fire
severity: high
owner: beacon
fault: rules-cannot-fire
rule: detection
when: { agent: ^copilot$, did: ^(curl-pipe-to-shell|credentials-in-curl-data|secret-read-then-egress)$ }
excuses: { logged: ^$ }
reason: Threat rules about commands and files cannot fire for Copilot CLI, because Beacon leaves the fields that they read empty.
scenario: t08-risky-commands
