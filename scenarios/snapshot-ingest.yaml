id: snapshot-ingest
description: What signing up, logging in and `ingest endpoint upload` send and store
serve:
  - name: dashboard
    port: 9803
    routes:
      - request: POST /api/cli/auth/exchange
        replies:
          - json: { token: made-up, token_prefix: made, expires_at: "2099-01-01T00:00:00Z", user_id: someone, email: someone@example.com, org_id: team, org_name: Team }
      - { request: POST /events, replies: [{ json: { accepted: 2, rejected: 1 } }, { json: { accepted: 1 } }, { json: { accepted: 2 } }] }
      - { request: POST /signup, replies: [{ json: { ok: true } }] }
snapshot:
  failures: [{ status: 401 }, { status: 503 }, { text: "" }, { json: {} }, { disconnect: true }]
  cases:
    - name: logging in and uploading
      home: used
      steps:
        - files:
            # A browser whose user approves at once.
            .local/bin/xdg-open: |
              #!/usr/bin/python3
              import sys, time, urllib.parse, urllib.request
              query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(sys.argv[1]).query))
              urllib.request.urlopen("http://127.0.0.1:{port}/callback?state={state}&exchange_code=code".format(**query))
            .beacon/endpoint/config.json: |
              {"user_mode": true, "log_path": "/home/agent/.beacon/endpoint/logs/runtime.jsonl",
               "managed_upload": {"enabled": true, "managed": true, "ingest_url": "http://127.0.0.1:9803/events"}}
        - shell: head -n 3 /var/tmp/snapshot/log.jsonl > ~/.beacon/endpoint/logs/runtime.jsonl
        - &upload { beacon: ingest endpoint upload --json }
        - beacon: login --dashboard-url http://127.0.0.1:9803
        - beacon: login --dashboard-url http://127.0.0.1:9803
        - *upload
        - *upload
        # The log grows, and is then rotated.
        - shell: |
            cd ~/.beacon/endpoint/logs
            sed -n '1p; 2s/{/not JSON/p' /var/tmp/snapshot/log.jsonl >> runtime.jsonl
            mv runtime.jsonl runtime.jsonl.1
            sed -n 3,4p /var/tmp/snapshot/log.jsonl > runtime.jsonl
        - *upload
        - *upload
        - beacon: ingest status
    - name: signing up
      home: lived-in
      steps:
        - &install
          beacon: endpoint install --no-start
          env: &signup
            BEACON_SIGNUP_ENDPOINT: http://127.0.0.1:9803/signup
            BEACON_ONBOARDING_EMAIL: someone@beacon-sandbox.dev
            BEACON_ONBOARDING_USAGE: work
        - { beacon: endpoint onboarding --resend, env: *signup }
        - *install
        - beacon: endpoint onboarding --json
paths: [cli/beacon/**]
