id: copilot-path-is-missing
severity: high
owner: beacon
fault: path-is-missing
rule: path
when: { agent: ^copilot$, kind: ^result$, field: ^(file|tool)\.path$ }
excuses: { logged: ^$ }
instead: { gen_ai.tool.call.arguments: "{{expected}}" }
reason: A file tool is logged with its path only among its arguments.
scenario: s03-file-write
