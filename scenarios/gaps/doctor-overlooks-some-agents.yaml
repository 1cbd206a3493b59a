id: doctor-overlooks-some-agents
severity: medium
owner: beacon
rule: report
when: { agent: ^(opencode|copilot)$, via: ^system$, expected: no failure of a healthy install$ }
excuses: { logged: '^console_user_configured: agent has no agent runtime pointed at this collector[^;]*$' }
reason: Beacon's doctor fails a working system install, because it does not look where OpenCode and Copilot CLI are configured.
scenario: k04-token-report
