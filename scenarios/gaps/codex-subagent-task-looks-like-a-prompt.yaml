id: codex-subagent-task-looks-like-a-prompt
severity: low
owner: agent
fault: own-prompt-looks-like-the-users
rule: prompt
hop: did_to_sent
when: { agent: ^codex$, agent_version: ^0\., kind: ^prompt$, did: ^a prompt that the agent gave itself$ }
excuses: { sent: "^a prompt of the user's$" }
reason: Codex sends a subagent's task as a prompt, so it is logged as the user's.
scenario: s06-subagent
