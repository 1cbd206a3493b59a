id: running-totals-look-like-increments
rule: usage
when: { agent: ^claude$, temporality: ^cumulative$, field: ^gen_ai\.usage\. }
excuses: { copy_of: ^the running total$ }
reason: A running total goes into gen_ai.usage as it is. Beacon's own report undoes that by raw; any other sum is too high.
scenario: t11-other-transport
