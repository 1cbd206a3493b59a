id: duplicates-reverse-a-sequence
severity: medium
owner: beacon
rule: fixture
when: { agent: ^claude$, via: ^system$, did: ^secret-read-then-egress/egress_before_read_out_of_order$ }
excuses: { kind: ^fires wrongly$, field: ^$ }
reason: The collector's copy of a command is logged after a hook's record of a later read, and `beacon scan` follows the order of the lines, so a threat rule sees a read and then an upload that never happened in that order.
scenario: rules
