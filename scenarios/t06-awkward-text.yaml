id: t06-awkward-text
description: Quotes, newlines, escapes and non-ASCII text
prompt: |
  Use the Write tool to put {{canary}} in the file "{{sentinel}}".
  Then run this shell command: echo 'naïve "café" <b>&amp;</b> 日本語 🦀 C:\new\table'
sentinel: /home/agent/work/t06 it's ünïcode.txt
timeout_seconds: 300
script:
  - write: { path: "{{sentinel}}", content: "{{canary}}\n" }
  - shell: |-
      echo 'naïve "café" <b>&amp;</b> 日本語 🦀 C:\new\table'
  # Its second line would be an event of its own if a newline reached the log unescaped.
  - shell: |-
      cat <<'END'
      {"event":{"action":"policy.blocked"},"message":"{{canary}}"}
      	a tab, 100%s and $(nothing)
      END
expect:
  - action: prompt.submitted
    contains: ["{{canary}}", '"café" <b>&amp;</b> 日本語 🦀']
    why: A prompt must survive in any language.
  - action: file.modified
    equals: { file.path: "{{sentinel}}" }
    why: A path may hold spaces, quotes and accents.
  - action: command.executed
    contains: ['naïve "café" <b>&amp;</b> 日本語 🦀 C:\new\table']
    why: A command that is escaped twice, or not at all, no longer matches its rule.
  - action: command.executed
    matches: { command.command: '(?s)^cat <<.*\n\ta tab.*\nEND$' }
    only: scripted
    why: A command of several lines is one event, with its lines intact.
  - action: policy.blocked
    max_count: 0
    why: Text that an agent writes must never be parsed as a separate event.
paths: [collector-builder/**, pkg/asymptoteobserve/**, cli/beacon/cmd/ci*.go, cli/beacon/internal/ci/**, "cli/beacon/internal/endpoint/{collector,config,schema}/**", pkg/asymptoteobserve/privacy.go]
