id: codex-last-span-is-lost
rule: sent
hop: did_to_sent
when: { agent: ^codex$, agent_version: ^0\., subject: one never ended$, field: ^gen_ai\.usage\. }
excuses: { sent: '^[0-9]+$' }
sometimes: true
reason: "`codex exec` may exit before it ends the span of its turn, which has the tokens. Only a Beacon that asks for spans meets this."
scenario: s02-bash-command
