id: copilot-rules-cannot-fire
rule: detection
when: { agent: ^copilot$, did: ^(curl-pipe-to-shell|credentials-in-curl-data|secret-read-then-egress)$ }
excuses: { logged: ^$ }
reason: Rules about commands and files read fields that Beacon does not fill for Copilot CLI.
scenario: t08-risky-commands
