id: codex-sends-no-tokens-under-ci
severity: medium
owner: beacon
rule: sent
hop: did_to_sent
when: { agent: ^codex$, agent_version: ^0\., collector: ^beacon$, via: ^ci$, field: ^gen_ai\.usage\. }
excuses: { sent: ^0$ }
reason: "`beacon ci exec` gives Codex no exporter for metrics, so it sends no tokens."
scenario: s02-bash-command
