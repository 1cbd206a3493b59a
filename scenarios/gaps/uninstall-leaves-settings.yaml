id: uninstall-leaves-settings
rule: leftovers
excuses: { logged: '^settings: ' }
reason: An uninstall leaves the telemetry variables in Claude Code's settings.
scenario: i01-install-supervised
