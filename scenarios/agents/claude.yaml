# Its arguments and tool calls depend on the scenario, so they are in src/agent/claude.
title: Claude Code
harness: claude
logged_as: claude_code
via: [ci, user, system]

package: "@anthropic-ai/claude-code-linux-{{arch}}"
tags_from: "@anthropic-ai/claude-code"
version: 2.1.220
integrity:
  2.1.220: sha512-3CGFCnI0gpgsqNeJruFALBDGJaKXOuok3alQEg56ty2yOPpIrOx/r2Y0+T4uhJl7kP5Hzw4IFkxo4DZKWvzQ7Q==
  2.1.358: sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==
executables: claude

api: anthropic-messages
env:
  ANTHROPIC_BASE_URL: "{{model_url}}"
  CLAUDE_CODE_MAX_RETRIES: "{{retries}}"
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  ENABLE_TOOL_SEARCH: "false"
  # A session is over before Bun's optimising compilers repay their time.
  BUN_JSC_useDFGJIT: "0"
  # Garbage is collected seldom and on one thread, which costs less where runs share the cores.
  BUN_JSC_gcMaxHeapSize: "300000000"
  BUN_JSC_useConcurrentGC: "0"
  BUN_JSC_numberOfGCMarkers: "1"
content_variables: { OTEL_LOG_USER_PROMPTS: [prompt], OTEL_LOG_TOOL_DETAILS: [command] }
