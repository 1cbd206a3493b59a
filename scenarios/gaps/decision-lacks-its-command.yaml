id: decision-lacks-its-command
severity: low
owner: agent
rule: command
hop: did_to_sent
when:
  agent: ^claude$
  agent_version: ^2\.1\.(1[1-4][0-9]|15[0-6])$
  kind: ^decision$
excuses: { sent: ^$ }
reason: Before 2.1.157, Claude Code sends a permission decision without the command that it is about.
scenario: s07-denied-tool
