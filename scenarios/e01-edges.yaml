id: e01-edges
description: Edge-case values with which `explore` has found faults
# Some agents send the prompt both as it is and inside JSON.
prompt: Leave {{canary}} in {{sentinel}}. TOKEN="made-up-1a2s3d4f5g6h"
sentinel: /home/agent/work/e01.sentinel
timeout_seconds: 300
script:
  - parallel:
      # A path of over 512 characters.
      - write:
          path: "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff/\
            ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff/\
            ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff/\
            ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff/\
            ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff/\
            a.txt"
          content: "one\n"
      # A key at the 128th character of a command of over 512.
      - shell: "true xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
          xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx sk-Madeup1Key2That3Is4Cut5Off \
          xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
          xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
          xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
          xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
          x"
      - shell: 'true "TOKEN=\"made-up-9q9w9e9r9t9y\""'
      - shell: "true 'one\u2028two'"
      - mcp: { server: notes, tool: read_file, input: { text: note } }
  - shell: "echo {{canary}} > {{sentinel}}"
never_logged: [Madeup1Key2That3Is4Cut5Off, made-up-9q9w9e9r9t9y, made-up-1a2s3d4f5g6h]
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The session must be logged.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**]
