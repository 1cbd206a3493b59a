# Every key of a stand-in. Later releases must go on reading this file as it is.
id: stand-in
stand_in:
  harness: cursor
  settings_from: [cloud, cursor, print-hooks]
  # Or `settings: .cursor/hooks.json`.
  hooks: calls.jsonl
  otlp: exports.json
expect:
  - { action: session.started, why: It began. }
