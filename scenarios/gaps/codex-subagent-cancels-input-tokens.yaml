id: codex-subagent-cancels-input-tokens
severity: medium
owner: beacon
rule: usage
when: { agent: ^codex$, kind: ^tokens$, sent.token_type: ^input$, field: ^(gen_ai\.usage\.input_tokens|raw\.metric_value)$ }
excuses: { copy_of: ^the count less the cache of another series$ }
sometimes: true
reason: When a subagent has run, its cached tokens and the main agent's are both subtracted from each count of input.
scenario: s06-subagent
