id: interrupted-call-has-no-hook
severity: low
owner: agent
rule: hooks
hop: did_to_sent
when:
  agent: ^claude$
  agent_version: ^2\.1\.
  kind: ^hook-after$
  fate: ^interrupted$
excuses: { sent: ^$ }
reason: Claude Code calls no hook at the end of a call that the user interrupts, so only the collector logs that it ran.
scenario: c05-interrupt
