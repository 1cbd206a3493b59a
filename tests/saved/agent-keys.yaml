# Every key that agents brought. Later releases must go on reading this file as it is.
id: agents
agents: [claude, codex]
prompt: Say hello.
script:
  - { tool: apply_patch, input: "*** Begin Patch\n*** End Patch" }
expect:
  - { action: prompt.submitted, agents: codex, why: It was asked. }
withheld: [prompt, command]
