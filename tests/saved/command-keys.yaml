id: command-keys
prompt: Say {{canary}}
install:
  mode: system
  service: none
  umask: "077"
  folder: /opt/my tools
  log_path: /var/log/mine.jsonl
  ports: { grpc: 14317, http: 14318 }
  port_taken: true
  upgrade_from: self
  args: [--dry-run]
forward: [splunk]
forward_outage: 1
ci_session: false
before:
  - damage: stop-collector
  - again: repair
after:
  - { beacon: version, as: root, exit: 0, lacks: panic, creates: a.txt, why: It must answer. }
expect:
  - { action: prompt.submitted, why: It was asked. }
