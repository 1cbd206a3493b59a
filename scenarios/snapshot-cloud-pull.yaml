id: snapshot-cloud-pull
description: What `cloud devin pull` and `rules pull` fetch, log and upload
serve:
  - name: devin
    port: 9802
    routes:
      - request: GET /v3/organizations/team/sessions?cursor=*
        replies:
          - json:
              items:
                - &open { session_id: open, status: running, title: Write docs, user_id: someone, created_at: 1780000100, updated_at: 1780000200 }
          - json: { items: [{ <<: *open, status: suspended, status_detail: inactivity, updated_at: 1780000300 }] }
          - json: { items: [{ <<: *open, status: exit, updated_at: 1780000400 }] }
      - request: GET /v3/organizations/team/sessions
        replies:
          - json:
              has_next_page: true
              end_cursor: page-2
              items:
                - session_id: done
                  url: https://devin.example/sessions/done
                  status: exit
                  title: Fix the build
                  tags: [build]
                  user_id: someone
                  org_id: team
                  created_at: 1780000000
                  updated_at: 1780000050
                  acus_consumed: 1.5
                  pull_requests: [{ url: "https://git.example/team/project/pull/7", number: 7 }]
      - request: GET */sessions/done/messages
        replies:
          - json:
              items:
                - { event_id: one, source: user, message: Fix the build, created_at: 1780000001 }
                - { event_id: two, source: devin, message: It is fixed, created_at: 1780000040 }
      - request: GET */sessions/open/messages
        replies:
          - json: { items: [&first { event_id: three, source: user, message: Write docs, created_at: 1780000101 }] }
          - json: { items: [*first, { event_id: four, source: devin, message: Which ones?, created_at: 1780000250 }] }
  - name: storage
    port: 9801
    routes:
      - { request: POST /token, replies: [{ json: { access_token: made-up, expires_in: 3600 } }] }
      - { request: PUT /*, replies: [{ status: 200 }] }
      - request: GET /*.rule.yaml
        replies:
          - text: |
              id: pulled-rule
              version: 1
              title: A command says done
              severity: low
              status: experimental
              posture: detect
              match: e.command.command.contains("done")
              emit: {reason: It says done}
              tests: [{name: fires, verdict: match, events: [{event: {action: command.executed}, command: {command: done}}]}]
snapshot:
  # Beacon waits for seconds before it repeats a request that got 503.
  failures: [{ status: 403 }, { json: {} }]
  cases:
    - name: pulling from Devin
      steps:
        - &pull
          beacon: cloud devin pull --org team --base-url http://127.0.0.1:9802
          env: &key { DEVIN_API_KEY: Gd8sLx3wMp7rKt5v }
        - *pull
        - *pull
        - { beacon: cloud devin pull --org team --base-url http://127.0.0.1:9802 --full-resync, env: *key }
        - { beacon: cloud devin pull --org team --base-url http://127.0.0.1:9802 --print, env: *key }
    - name: pulling from Devin into GCS
      home: cloud
      steps:
        - &upload
          shell: . /var/tmp/snapshot/gcs.sh; beacon cloud devin pull --org team --base-url http://127.0.0.1:9802
          env: *key
        - *upload
        - *upload
    - name: pulling a rule
      steps:
        - beacon: rules pull http://127.0.0.1:9801/pulled.rule.yaml?version=1
        - beacon: rules pull http://127.0.0.1:9801/pulled.rule.yaml
        - beacon: rules list
never_logged: [Gd8sLx3wMp7rKt5v]
paths: [cli/beacon/**]
