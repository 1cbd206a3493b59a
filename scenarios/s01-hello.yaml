id: s01-hello
description: A prompt and its token usage, with no tools
prompt: "Answer with this marker alone: {{canary}}"
# With no tool there can be no sentinel, so Claude Code's own result says whether it ran.
tools: []
budget_usd: 0.5
timeout_seconds: 240
script:
  - say: "{{canary}}"
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    fields: [prompt.text, session.id, harness.name]
    equals: { harness.name: claude_code }
    max_count: 1
    agents: claude
    why: Every investigation starts from what was asked, in which session, of which agent.
  - action: token.usage
    fields: [gen_ai.usage.input_tokens, model, session.id]
    agents: claude
    why: Usage reports add up tokens by model and by session.
  - action: cost.usage
    fields: [gen_ai.usage.cost_usd]
    optional: true
    agents: claude
    why: Rules about spending need the cost, though Claude Code sends it only for models whose price it knows.
  - action: command.executed
    max_count: 0
    why: An agent with no tools ran nothing, so any command in the log is invented.
  - action: prompt.submitted
    contains: ["{{canary}}"]
    fields: [prompt.text, session.id, harness.name]
    max_count: 1
    why: A prompt is logged once, whatever the agent.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**"]
