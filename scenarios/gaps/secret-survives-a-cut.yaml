id: secret-survives-a-cut
rule: secret
excuses: { copy_of: ^the value up to a cut$, logged: '(sk-|\[REDACTED\] \w+ )[A-Za-z0-9]+$' }
sometimes: true
reason: A text is cut before it is redacted, so the start of an sk-… key, or of a repeated value, is no longer recognised.
scenario: e01-edges
