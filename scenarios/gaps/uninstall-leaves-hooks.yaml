id: uninstall-leaves-hooks
severity: medium
owner: by_design
rule: leftovers
when: { hooks: ^installed$ }
excuses:
  logged: |-
    (?x) ^hooks:\ (/home/agent|/root)/ (
      \.claude/settings\.json\ still\ has\ (
        (PermissionRequest | PostToolUse(Failure)? | PreToolUse | Session(End|Start) | Stop
          | Subagent(Start|Stop) | UserPromptSubmit) (,\ |$))+
      | \.codex/hooks\.json\ still\ has\ ((SessionStart|Stop|UserPromptSubmit) (,\ |$))+
      | \.config/opencode/plugins/beacon\.ts\ still\ has\ plugin
    )$
reason: An uninstall leaves the hooks that the install set up, which go on logging prompts and commands.
scenario: i02-install-systemd
