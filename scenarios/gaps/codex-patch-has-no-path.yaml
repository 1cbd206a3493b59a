id: codex-patch-has-no-path
severity: high
owner: beacon
fault: path-is-missing
rule: path
when: { agent: ^codex$, kind: ^result$, tool: ^apply_patch$, field: ^(file|tool)\.path$ }
excuses: { logged: ^$ }
instead: { gen_ai.tool.call.arguments: "{{expected}}" }
reason: A patch is logged without the path of its file, which is only in the text of the patch.
scenario: s03-file-write
