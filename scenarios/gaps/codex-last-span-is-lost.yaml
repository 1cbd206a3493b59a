id: codex-last-span-is-lost
severity: low
owner: agent
rule: sent
hop: did_to_sent
when: { agent: ^codex$, agent_version: ^0\., subject: one never ended$, field: ^gen_ai\.usage\. }
excuses: { sent: '^[0-9]+$' }
sometimes: true
reason: "`codex exec` may exit before it sends the span that holds its token counts. This affects only a Beacon that collects spans."
scenario: s02-bash-command
