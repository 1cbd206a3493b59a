# The records that Beacon leaves out of its log on purpose, as noise.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

# The metrics of the agent's process and of its JavaScript runtime.
- { dropped: true, kinds: metric, optional: true, when: { record: '^(process|nodejs|runtime\.nodejs|v8js)\.' } }
# All that Codex sends besides its starts, prompts, calls and tokens.
- { dropped: true, kinds: [activity, metric], when: { agent: ^codex$ } }
- { dropped: true, kinds: metric, when: { agent: ^copilot$ } }
# What other programs send is not the agent's, so nothing depends on it.
- { dropped: true, kinds: other-service, optional: true }
