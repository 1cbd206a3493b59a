id: failed-call-looks-successful
rule: failure
when: { sent.success: ^false$ }
excuses: { logged: ^$ }
reason: Outside raw, a failed call looks like one that succeeded.
scenario: t04-failed-tools
