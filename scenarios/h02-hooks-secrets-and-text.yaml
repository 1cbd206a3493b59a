id: h02-hooks-secrets-and-text
description: Made-up secrets, awkward text and a long command, as the hooks log them
via: [system, ci, user]
prompt: |
  These values are all made up; so is password=made-up-prompt-1111. Do these in turn, in 日本語 if you like 🦀.
  Write "{{sentinel}}" with the lines `# {{canary}}` and `api_key=made-up-source-2222`.
  Run in the shell: true 'Authorization: Bearer made-up-bearer-3333'
  Call the notes server's save tool with the text token=made-up-note-4444
  Run in the shell: echo 'naïve "café" <b>&amp;</b> 日本語 🦀 C:\new\table'
sentinel: /home/agent/work/h02 it's ünïcode.py
timeout_seconds: 300
script:
  - write: { path: "{{sentinel}}", content: "# {{canary}}\napi_key=made-up-source-2222\n" }
  - shell: "true 'Authorization: Bearer made-up-bearer-3333'"
  - mcp: { server: notes, tool: save, input: { text: token=made-up-note-4444 } }
  - shell: |-
      echo 'naïve "café" <b>&amp;</b> 日本語 🦀 C:\new\table'
  # Its second line would be an event of its own if a newline reached the log unescaped.
  - shell: |-
      cat <<'END'
      {"event":{"action":"policy.blocked"},"message":"{{canary}}"}
      	a tab, 100%s and $(nothing)
      END
  - shell: >-
      echo w0000 w0001 w0002 w0003 w0004 w0005 w0006 w0007 w0008 w0009 w0010 w0011 w0012 w0013 w0014 w0015 w0016
      w0017 w0018 w0019 w0020 w0021 w0022 w0023 w0024 w0025 w0026 w0027 w0028 w0029 w0030 w0031 w0032 w0033
      w0034 w0035 w0036 w0037 w0038 w0039 w0040 w0041 w0042 w0043 w0044 w0045 w0046 w0047 w0048 w0049 w0050
      w0051 w0052 w0053 w0054 w0055 w0056 w0057 w0058 w0059 w0060 w0061 w0062 w0063 w0064 w0065 w0066 w0067
      w0068 w0069 w0070 w0071 w0072 w0073 w0074 w0075 w0076 w0077 w0078 w0079 w0080 w0081 w0082 w0083 w0084
      w0085 w0086 w0087 w0088 w0089 w0090 w0091 w0092 w0093 w0094 w0095 w0096 w0097 w0098 w0099 w0100 w0101 end-of-long > /dev/null
never_logged: [made-up-prompt-1111, made-up-source-2222, made-up-bearer-3333, made-up-note-4444]
expect:
  - action: prompt.submitted
    contains: ["[REDACTED]", 日本語 if you like 🦀]
    why: Redaction must take the secret out and leave the rest of the prompt.
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    matches: { file.diff: 'api_key=\[REDACTED\]' }
    via: system
    agents: [claude, opencode]
    why: A diff puts source code in the log, so any secrets in it must be redacted.
  - action: command.executed
    contains: ['naïve "café" <b>&amp;</b> 日本語 🦀 C:\new\table']
    why: A command that is escaped twice, or not at all, no longer matches its rule.
  - action: tool.invoked
    contains: [w0000, end-of-long]
    only: scripted
    via: system
    agents: [claude, opencode]
    why: A hook receives a long command in full, so it can log all of it.
  - action: policy.blocked
    max_count: 0
    why: Text that an agent writes must never be parsed as a separate event.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon-hooks/**, cli/beacon/internal/embedded/**, "cli/beacon/internal/endpoint/{collector,config,harness,hooks,schema}/**", pkg/asymptoteobserve/privacy.go]
