description: A shell command is logged in full
# {{canary}} is a random marker, new in each run.
prompt: "Run this shell command: echo {{canary}} | tee {{sentinel}}"
# The agent must write the marker to this file, to prove that it acted.
# If it does not, the run is INCONCLUSIVE.
sentinel: "{{workdir}}/done.txt"
# What the scripted model and the user do, step by step.
script:
  - shell: "echo {{canary}} | tee {{sentinel}}"
# What Beacon must log. `beacon-sandbox schema` describes every key.
expect:
  - action: prompt.submitted
    contains: ["{{canary}}"]
    why: The prompt links the command to the request behind it.
  - action: command.executed
    contains: ["{{canary}}"]
    equals: { tool.name: Bash }
    after: prompt.submitted
    why: Threat rules match on the command.
