id: doctor-misses-hooks
severity: low
owner: by_design
rule: report
when: { expected: ^a complaint of missing hooks$ }
excuses: { field: ^checks$ }
reason: Beacon's doctor does not check the hooks, so it reports nothing when they are gone.
scenario: k01-doctor-and-repair
