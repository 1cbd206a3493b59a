id: gemini-preview-keeps-the-start-of-a-key
severity: medium
owner: agent
rule: secret
when: { agent: ^gemini$, sent: &start '(: | => ).*sk-[A-Za-z0-9]{1,19}$' }
excuses:
  field: ^(gen_ai\..*\.display\.description|raw\.attributes\.gen_ai\.(in|out)put\.messages)$
  logged: *start
reason: Gemini CLI truncates its preview of an edit, so the start of an sk-… key in it is too short for Beacon to redact.
scenario: a03-gemini-own-tools
