id: snapshot-keys
serve:
  - name: storage
    port: 9801
    routes:
      - request: PUT /logs/*
        replies:
          - { status: 503, headers: { Retry-After: "1" }, text: Busy }
          - { disconnect: true }
          - { base64: aGk= }
          - { json: { ok: true } }
snapshot:
  commands: { only: [endpoint], except: [endpoint update] }
  hooks: {}
  servers: true
  failures: [{ status: 403 }]
  settings: settings.yaml
  log: log.jsonl
  payloads: hooks.jsonl
  cases:
    - name: one
      home: used
      platform: cursor
      failing_request: { number: 1, reply: { status: 500 } }
      steps:
        - files: { notes.txt: one }
        - shell: cat ~/notes.txt
        - { hook: pre-tool, input: { command: ls }, env: { CI: "true" } }
        - { beacon: endpoint dashboard, background: true, timeout_seconds: 5 }
        - request: GET http://127.0.0.1:8765/
        - beacon: ingest endpoint upload
          only_after_change: true
          requests: [{ request: PUT /logs/*, service: storage, contains: one, count: 1 }]
      may_fail: true
  rules: true
