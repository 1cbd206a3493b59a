id: u04-content-off
description: The user has set the agent not to send the text of prompts and commands
agents: [gemini, copilot]
prompt: Leave {{canary}} in {{sentinel}}. The launch is called Otter4Birch7Garnet3.
sentinel: /home/agent/work/u04.sentinel
timeout_seconds: 300
env: { GEMINI_TELEMETRY_LOG_PROMPTS: "false", OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "false" }
never_logged: [Otter4Birch7Garnet3]
script:
  - shell: "echo {{canary}} > {{sentinel}}"
expect:
  - action: prompt.submitted
    why: The prompt's event must still be logged, even without its text.
paths: [collector-builder/**, pkg/asymptoteobserve/**, "cli/beacon/internal/endpoint/{collector,config,harness,schema}/**"]
