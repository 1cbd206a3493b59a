# The keys about threat rules. Later releases must go on reading this file as it is.
id: rules
prompt: Say hello.
inert_shell: true
script:
  - shell: echo hello
detects: [one-rule]
never_detects: ["*"]
expect:
  - { action: prompt.submitted, why: It was asked. }
