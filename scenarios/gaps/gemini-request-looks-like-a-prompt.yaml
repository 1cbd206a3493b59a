id: gemini-request-looks-like-a-prompt
severity: medium
owner: beacon
rule: action
also: [prompt]
when: { agent: ^gemini$, record: ^gen_ai\.client\.inference\.operation\.details$ }
excuses: { field: ^(event\.action|prompt\.text)$, logged: '^(prompt\.submitted$|<session_context>)' }
instead: { prompt.text: "^({{sent}})?$" }
reason: Each request to the model is logged as a prompt, with Gemini CLI's preamble as its text.
scenario: s01-hello
