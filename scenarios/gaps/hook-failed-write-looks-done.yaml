id: hook-failed-write-looks-done
severity: medium
owner: beacon
rule: action
when:
  agent: ^claude$
  kind: ^hook-after$
  tool: ^(Write|Edit)$
  fate: ^failed$
  field: ^event\.action$
  path: '(?i)\.(bash|c|cc|cjs|cpp|cs|cxx|go|h|hpp|hxx|java|js|jsx|kt|kts|mjs|php|py|pyw|rb|rs|sh|sol|sql|swift|ts|tsx|yaml|yml|zsh)$'
excuses: { logged: ^file\.modified$ }
reason: A hook logs a write to a source file that failed as a change that was made, with its diff.
scenario: t09-hooks-file-tools
