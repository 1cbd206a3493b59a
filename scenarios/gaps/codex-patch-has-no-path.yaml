id: codex-patch-has-no-path
rule: path
when: { agent: ^codex$, tool: ^apply_patch$ }
excuses: { logged: ^$ }
reason: A patch is logged without the path of its file.
scenario: s03-file-write
