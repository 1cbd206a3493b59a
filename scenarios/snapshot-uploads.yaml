id: snapshot-uploads
description: What a cloud agent's hooks and a CI job upload to S3 and GCS
serve:
  - name: storage
    port: 9801
    routes:
      - { request: POST /token, replies: [{ json: { access_token: made-up, token_type: Bearer, expires_in: 3600 } }] }
      - { request: PUT /*, replies: [{ status: 200 }] }
snapshot:
  failures: [{ status: 503 }, { text: "" }]
  cases:
    - name: a cloud session with S3
      platform: claude
      steps:
        - hook: session-start
          input: &session { session_id: first, cwd: /home/agent/work, prompt: Tidy up }
          env: &s3
            BEACON_ORIGIN: cloud
            BEACON_RUN_ID: run-1
            BEACON_CLOUD_USER_ID: someone
            BEACON_CLOUD_UPLOAD: s3
            BEACON_CLOUD_S3_BUCKET: bucket
            BEACON_CLOUD_S3_PREFIX: /traces/
            BEACON_CLOUD_S3_ENDPOINT: http://127.0.0.1:9801
            AWS_ACCESS_KEY_ID: made-up
            AWS_SECRET_ACCESS_KEY: Wm4hTq9zBv6kNc3p
            AWS_SESSION_TOKEN: made-up
        - { hook: prompt-submit, input: *session, env: *s3 }
        - { hook: stop, input: *session, env: *s3 }
        - { hook: stop, input: *session, env: *s3 }
        - { hook: session-end, input: *session, env: *s3 }
        - { hook: session-start, input: { session_id: second }, env: { <<: *s3, BEACON_RUN_ID: run-2 } }
        - { hook: stop, input: { session_id: second }, env: { <<: *s3, BEACON_RUN_ID: run-2 } }
    - name: a Cursor cloud session with S3
      platform: cursor-cloud
      steps:
        - hook: pre-tool
          input: &command { conversation_id: first, hook_event_name: beforeShellExecution, command: make }
          env: &cursor { <<: *s3, BEACON_RUN_ID: "", BEACON_RUN_PROVIDER: cursor_cloud }
        - { hook: post-tool, input: { <<: *command, hook_event_name: afterShellExecution }, env: *cursor }
        - { hook: post-tool, input: { <<: *command, hook_event_name: postToolUse, tool_name: Shell }, env: *cursor }
        - { hook: subagent-stop, input: { conversation_id: first }, env: *cursor }
    - name: a cloud session with GCS
      home: cloud
      platform: claude
      steps:
        - shell: &gcs-stop |
            . /var/tmp/snapshot/gcs.sh
            echo '{"session_id": "first"}' | BEACON_ORIGIN=cloud BEACON_RUN_ID=run-1 \
              ~/.beacon/endpoint/hooks/beacon-hooks --log /tmp/cloud/runtime.jsonl stop
        - shell: *gcs-stop
    # These two call `aws` and `gcloud`, in whose place the guest has a program that notes its arguments.
    - name: a CI job's upload
      steps:
        - beacon: &upload >-
            ci exec --upload s3 --upload gcs --require-telemetry=false --json --log-path /tmp/ci/runtime.jsonl
            -- cp /var/tmp/snapshot/log.jsonl /tmp/ci/runtime.jsonl
          env: &ci
            BEACON_CI_S3_BUCKET: bucket
            BEACON_CI_S3_PREFIX: traces
            BEACON_CI_GCS_BUCKET: bucket
            GITHUB_ACTIONS: "true"
            GITHUB_REPOSITORY: team/project
            GITHUB_REF: refs/pull/7/merge
            GITHUB_RUN_ID: "12"
            RUNNER_TEMP: /tmp/runner
        - files: { .local/bin/aws: "#!/bin/sh\necho Refused >&2\nexit 1\n" }
        - { beacon: *upload, env: *ci }
never_logged: [Wm4hTq9zBv6kNc3p]
paths: [cli/beacon-hooks/**, cli/beacon/internal/ci/**]
