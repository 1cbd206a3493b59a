id: doctor-misses-hooks
rule: report
when: { expected: ^a complaint of missing hooks$ }
excuses: { field: ^checks$ }
reason: Doctor has no check of the hooks, so it says nothing when they are gone.
scenario: k01-doctor-and-repair
