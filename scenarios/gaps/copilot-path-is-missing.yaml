id: copilot-path-is-missing
rule: path
when: { agent: ^copilot$ }
excuses: { logged: ^$ }
reason: A file tool is logged without its path.
scenario: s03-file-write
