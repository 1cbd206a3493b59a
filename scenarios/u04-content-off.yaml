id: u04-content-off
description: The user has told the agent to send no prompts and no commands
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
    why: That there was a prompt must still be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, "cli/beacon/internal/endpoint/{collector,config,harness,schema}/**"]
