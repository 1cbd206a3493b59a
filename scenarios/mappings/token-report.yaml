# Whether `beacon token-usage` counts cached tokens as input, for the agents that send them so.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { behaviour: reported-input-tokens, is: [with cache] }
- { behaviour: reported-input-tokens, is: [uncached], when: { agent: ^codex$ } }
