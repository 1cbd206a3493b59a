id: hook-new-file-looks-modified
severity: low
owner: beacon
rule: action
when:
  agent: ^claude$
  kind: ^hook-after$
  tool: ^Write$
  field: ^file\.operation$
  path: '(?i)\.(bash|c|cc|cjs|cpp|cs|cxx|go|h|hpp|hxx|java|js|jsx|kt|kts|mjs|php|py|pyw|rb|rs|sh|sol|sql|swift|ts|tsx|yaml|yml|zsh)$'
excuses: { logged: ^modify$ }
reason: A hook logs a new source file as modified, and any other new file as created.
scenario: t09-hooks-file-tools
