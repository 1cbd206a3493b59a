id: notice-looks-like-a-prompt
severity: low
owner: agent
fault: own-prompt-looks-like-the-users
rule: prompt
hop: did_to_sent
when: { agent: ^claude$, agent_version: ^2\., kind: ^prompt$, did: ^a prompt that the agent gave itself$ }
excuses: { sent: "^a prompt of the user's$" }
reason: Claude Code sends the notice of a finished background task as a prompt, so it is logged as the user's.
scenario: c07-plan-and-background
