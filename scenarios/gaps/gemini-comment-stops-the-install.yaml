id: gemini-comment-stops-the-install
severity: medium
owner: beacon
rule: step
when: { scenario: ^u05-settings-that-agents-allow$, subject: 'in after\[0\]$', field: ^code$ }
excuses: { logged: "^exit 1: Error: Gemini settings JSON is invalid: invalid character '/'" }
reason: An install refuses Gemini CLI's settings if they have a comment, which Gemini CLI allows.
scenario: u05-settings-that-agents-allow
