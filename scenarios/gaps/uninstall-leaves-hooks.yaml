id: uninstall-leaves-hooks
rule: leftovers
when: { did: ^system$ }
excuses: { logged: '^hooks: ' }
reason: A system uninstall leaves the user's hooks, which go on logging prompts and commands.
scenario: i02-install-systemd
