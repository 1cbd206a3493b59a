# What an install sets up, and what it does about broken settings. Where two mappings apply, the later one decides.
# Where none does, there are no hooks and no files. An uninstall leaves only the files that a known gap lists.
- describes: 0f3a369a188591abc6d1565f9427d6a5c75ead4e

- { behaviour: broken-settings, is: [rewritten] }
- { behaviour: broken-settings, when: { agent: ^gemini$ }, is: [refused] }

- { behaviour: installed-hooks, when: { agent: ^opencode$ }, is: [plugin] }
- { behaviour: installed-hooks, when: { agent: ^codex$, via: ^system$ }, is: [SessionStart, UserPromptSubmit] }
- behaviour: installed-hooks
  when: { agent: ^claude$, via: ^system$ }
  is:
    - PermissionRequest
    - PostToolUse
    - PostToolUseFailure
    - PreToolUse for Bash|Edit|Write|MultiEdit|Read|Glob|Grep|WebFetch|WebSearch|Agent|mcp__.*
    - SessionEnd
    - SessionStart
    - Stop
    - SubagentStart
    - SubagentStop
    - UserPromptSubmit

- behaviour: installed-units
  when: { via: ^system$ }
  is:
    - /etc/systemd/system/beacon-collector.service 0644
    - /etc/systemd/system/multi-user.target.wants/beacon-collector.service 0777

- behaviour: installed-files
  when: { via: ^user$ }
  is:
    - ~/.beacon/ 0755
    - ~/.beacon/endpoint/ 0755
    - ~/.beacon/endpoint/collector.out 0644
    - ~/.beacon/endpoint/collector.pid 0644
    - ~/.beacon/endpoint/config.json 0644
    - ~/.beacon/endpoint/install-manifest.json 0600
    - ~/.beacon/endpoint/logs/ 0755
    - ~/.beacon/endpoint/logs/runtime.jsonl 0666
    - ~/.beacon/endpoint/logs/runtime.jsonl.lock 0666
    - ~/.beacon/endpoint/otelcol.yaml 0644
    - ~/.beacon/endpoint/spool/ 0755
- behaviour: installed-files
  when: { via: ^user$, agent: ^opencode$ }
  is:
    - ~/.beacon/ 0755
    - ~/.beacon/endpoint/ 0755
    - ~/.beacon/endpoint/collector.out 0644
    - ~/.beacon/endpoint/collector.pid 0644
    - ~/.beacon/endpoint/config.json 0644
    - ~/.beacon/endpoint/hooks/ 0755
    - ~/.beacon/endpoint/hooks/beacon-hooks 0755
    - ~/.beacon/endpoint/install-manifest.json 0600
    - ~/.beacon/endpoint/logs/ 0755
    - ~/.beacon/endpoint/logs/runtime.jsonl 0666
    - ~/.beacon/endpoint/logs/runtime.jsonl.lock 0666
    - ~/.beacon/endpoint/otelcol.yaml 0644
    - ~/.beacon/endpoint/spool/ 0755
- behaviour: installed-files
  when: { via: ^system$ }
  is:
    - /etc/beacon/ 0755
    - /etc/beacon/endpoint/ 0755
    - /etc/beacon/endpoint/collector.out 0644
    - /etc/beacon/endpoint/collector.pid 0644
    - /etc/beacon/endpoint/config.json 0644
    - /etc/beacon/endpoint/install-manifest.json 0600
    - /etc/beacon/endpoint/otelcol.yaml 0644
    - /etc/beacon/endpoint/spool/ 0755
    - /var/log/beacon-agent/ 0755
    - /var/log/beacon-agent/runtime.jsonl 0666
    - /var/log/beacon-agent/runtime.jsonl.lock 0666
- behaviour: installed-files
  when: { via: ^system$, agent: ^(claude|codex)$ }
  is:
    - /etc/beacon/ 0755
    - /etc/beacon/endpoint/ 0755
    - /etc/beacon/endpoint/collector.out 0644
    - /etc/beacon/endpoint/collector.pid 0644
    - /etc/beacon/endpoint/config.json 0644
    - /etc/beacon/endpoint/install-manifest.json 0600
    - /etc/beacon/endpoint/otelcol.yaml 0644
    - /etc/beacon/endpoint/spool/ 0755
    - /var/log/beacon-agent/ 0755
    - /var/log/beacon-agent/runtime.jsonl 0666
    - /var/log/beacon-agent/runtime.jsonl.lock 0666
    - ~/.beacon/ 0755
    - ~/.beacon/endpoint/ 0755
    - ~/.beacon/endpoint/hooks/ 0755
    - ~/.beacon/endpoint/hooks/beacon-hooks 0755
- behaviour: installed-files
  when: { via: ^system$, agent: ^opencode$ }
  is:
    - /etc/beacon/ 0755
    - /etc/beacon/endpoint/ 0755
    - /etc/beacon/endpoint/collector.out 0644
    - /etc/beacon/endpoint/collector.pid 0644
    - /etc/beacon/endpoint/config.json 0644
    - /etc/beacon/endpoint/hooks/ 0755
    - /etc/beacon/endpoint/hooks/beacon-hooks 0755
    - /etc/beacon/endpoint/install-manifest.json 0600
    - /etc/beacon/endpoint/otelcol.yaml 0644
    - /etc/beacon/endpoint/spool/ 0755
    - /var/log/beacon-agent/ 0755
    - /var/log/beacon-agent/runtime.jsonl 0666
    - /var/log/beacon-agent/runtime.jsonl.lock 0666
    - ~/.beacon/ 0755
    - ~/.beacon/endpoint/ 0755
    - ~/.beacon/endpoint/hooks/ 0755
    - ~/.beacon/endpoint/hooks/beacon-hooks 0755
