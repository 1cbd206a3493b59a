# How Beacon gets an agent's tokens, and how it reports them.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { behaviour: token-signal, is: [metrics] }

# Whether `beacon token-usage` counts cached tokens as input, for the agents that send them so.
- { behaviour: reported-input-tokens, is: [with cache] }
- { behaviour: reported-input-tokens, is: [uncached], when: { agent: ^codex$ } }
