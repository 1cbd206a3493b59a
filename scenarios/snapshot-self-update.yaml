id: snapshot-self-update
description: What `endpoint update` fetches, installs and rolls back
serve:
  - name: releases
    port: 9804
    routes:
      - request: GET /newer.json
        replies:
          - json: &newer
              schema: 1
              version: 99.0.0
              min_supported_version: 98.0.0
              artifacts:
                linux_amd64: &package
                  url: http://127.0.0.1:9804/beacon.tar.gz
                  sha256: be6f6af7a2a658fee27eb31eae257979af4acbc87c703f37c4bc7c33e8de7fbe
                linux_arm64: *package
      - request: GET /unhealthy.json
        replies: [{ json: { <<: *newer, version: 99.1.0 } }]
      - request: GET /damaged.json
        replies:
          - json: { <<: *newer, artifacts: { linux_amd64: &damaged { <<: *package, sha256: "00" }, linux_arm64: *damaged } }
      - request: GET /other.json
        replies:
          - json: { <<: *newer, version: 0.0.0 }
          - json: { <<: *newer, artifacts: {} }
          - text: not JSON
      # It holds opt/beacon/bin/beacon, a script that prints the version 99.0.0.
      - request: GET /beacon.tar.gz
        replies:
          - base64: |
              H4sIAAAAAAACA+3RQQqDMBCF4aw9RUr3OtqmJcdRCejGFKM9f1MrKK6lKPzf5g2zGYbnX0NWubL2XVa13TyqfUn0NGbKaJsid7PM
              331+yx+F0qL+YAxD2cfzezy5fu4krpep99Akrm68/vWv364PbUxrU0klUQAAAAAAAAAAAAAAAACAo/kA0Fh0kAAoAAA=
snapshot:
  failures: [{ status: 503 }, { json: {} }]
  cases:
    - name: a newer release
      steps:
        - &old-install { files: { root/opt/beacon/bin/beacon: "#!/bin/sh\necho beacon version 0.0.1\n" } }
        - beacon: endpoint update --check
          env: &newer-release { BEACON_UPDATE_MANIFEST_URL: "http://127.0.0.1:9804/newer.json", BEACON_UPDATE_JITTER_SECONDS: "0" }
        - { beacon: endpoint update --apply, env: *newer-release }
        - { beacon: endpoint update --scheduled, env: { <<: *newer-release, BEACON_AUTO_UPDATE: check-only } }
        - beacon: &apply endpoint update --apply --allow-insecure-test --install-prefix /home/agent/root
          env: *newer-release
        - { beacon: *apply, env: *newer-release }
    - name: a release that does not work
      steps:
        - *old-install
        - &unhealthy { beacon: *apply, env: { BEACON_UPDATE_MANIFEST_URL: "http://127.0.0.1:9804/unhealthy.json" } }
        - *unhealthy
    - name: a damaged download
      steps:
        - *old-install
        - &damaged-download { beacon: *apply, env: { BEACON_UPDATE_MANIFEST_URL: "http://127.0.0.1:9804/damaged.json" } }
        - *damaged-download
    - name: other manifests
      steps:
        - &other { beacon: *apply, env: { BEACON_UPDATE_MANIFEST_URL: "http://127.0.0.1:9804/other.json" } }
        - *other
        - *other
paths: [cli/beacon/**]
