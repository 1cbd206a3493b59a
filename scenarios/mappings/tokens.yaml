# How Beacon gets an agent's tokens, and how it reports them.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { behaviour: token-signal, is: [metrics] }

# Claude Code can be set to send running totals. Beacon logs them as they are, and its report subtracts.
- { field: gen_ai.usage.input_tokens, from: otlp.value, kinds: tokens, when: { collector: ^beacon$, agent: ^claude$, temporality: ^cumulative$, sent.type: ^input$ } }
- { field: gen_ai.usage.output_tokens, from: otlp.value, kinds: tokens, when: { collector: ^beacon$, agent: ^claude$, temporality: ^cumulative$, sent.type: ^output$ } }
- { field: gen_ai.usage.cache_read.input_tokens, from: otlp.value, kinds: tokens, when: { collector: ^beacon$, agent: ^claude$, temporality: ^cumulative$, sent.type: ^cacheRead$ } }
- { field: gen_ai.usage.cache_creation.input_tokens, from: otlp.value, kinds: tokens, when: { collector: ^beacon$, agent: ^claude$, temporality: ^cumulative$, sent.type: ^cacheCreation$ } }
- { field: gen_ai.usage.cost_usd, from: otlp.value, kinds: cost, when: { collector: ^beacon$, agent: ^claude$, temporality: ^cumulative$ } }
