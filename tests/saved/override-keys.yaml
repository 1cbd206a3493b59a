# The keys for a later Beacon, and for overriding a shipped scenario. Later releases must go on reading
# this file as it is.
id: s02-bash-command
replaces_shipped: Commands are logged by hooks now.
# disabled: It waits for a fix.
prompt: Say hello.
script: []
after: [{ sync: true }]
install: { mode: user, verify_vector_forwarding: false }
expect:
  - { action: prompt.submitted, needs_hooks: false, why: It was asked. }
