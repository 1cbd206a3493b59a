id: doctor-overlooks-some-agents
rule: report
when: { agent: ^(opencode|copilot)$, via: ^system$, expected: no failure of a healthy install$ }
excuses: { logged: '^console_user_configured: agent has no agent runtime pointed at this collector[^;]*$' }
reason: Doctor fails a working system install, for it does not look where OpenCode and Copilot CLI are configured.
scenario: k04-token-report
