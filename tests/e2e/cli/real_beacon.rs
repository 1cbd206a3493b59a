//! Against the checkout that BEACON_SANDBOX_TEST_BEACON names. The gaps are those of commit 0f3a369.

use std::collections::BTreeSet;

use crate::support::{Home, Tested, Verdict, named_trials, real_beacon};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        the_shipped_suite_passes_with_known_gaps_and_so_does_its_replay,
        its_own_scenario_files_pass_unedited,
        compare_replays_the_hooks,
        nearly_all_fixtures_are_acted_out_and_differ_only_by_known_gaps,
        each_agent_passes_by_each_path_with_its_gaps,
        coverage_has_the_counters_of_all_three_programs,
    ]
}

fn the_shipped_suite_passes_with_known_gaps_and_so_does_its_replay() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::ready()?);
    let report = home
        .run(&[
            "run", "--json", "--strict", "--via", "all", "--beacon", &beacon,
        ])
        .expect(0, &[])
        .json();
    let summary = &report["summary"];
    assert!(
        summary["beacon_tested"] == true
            && summary["known_gaps"]
                .to_string()
                .contains("mcp-names-empty"),
        "{summary}"
    );
    home.run(&[
        "replay",
        summary["batch"].as_str().expect("a batch"),
        "--strict",
        "--beacon",
        &beacon,
    ])
    .expect(0, &[&format!("{} passed", summary["pass"])]);
    require_same_verdicts_in_archive(&home, summary["batch"].as_str().expect("a batch"));
    Ok(())
}

/// Compares all of each verdict but its words, in which secrets are masked.
fn require_same_verdicts_in_archive(home: &Home, batch: &str) {
    let gist = |run: &Verdict| {
        let names = |list: &str, key: &str| -> Vec<String> {
            run.0[list]
                .as_array()
                .into_iter()
                .flatten()
                .map(|item| item[key].to_string())
                .collect()
        };
        let lists = [
            names("findings", "check"),
            names("passed", "check"),
            names("known_gaps", "id"),
        ];
        format!(
            "{} {:?} {lists:?}",
            run.dir().file_name().expect("a name").display(),
            ["scenario", "outcome", "unchecked"].map(|key| &run.0[key])
        )
    };
    let judged = |runs: &str| {
        home.run(&["verify", runs, "--json"])
            .verdicts()
            .iter()
            .map(gist)
            .collect::<BTreeSet<_>>()
    };
    home.run(&["export", batch, "--output", "batch.tar.gz"])
        .expect(0, &[]);
    assert_eq!(judged("batch.tar.gz"), judged(batch));
}

fn its_own_scenario_files_pass_unedited() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::ready()?);
    let suite = format!("{beacon}/beacon-sandbox/scenarios");
    home.run(&["run", "--beacon", &beacon, "--suite", &suite])
        .expect(0, &["11 passed"]);
    Ok(())
}

fn compare_replays_the_hooks() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::ready()?);
    let report = home.run(&[
        "compare",
        "--scenario",
        "c01",
        "--json",
        "--beacon",
        &beacon,
        "--beacon",
        &beacon,
    ]);
    let compared = &report.expect(0, &[]).json()["scenarios"][0];
    assert!(
        compared["after"]["actions"]["approval.requested"] == 4
            && compared["changes"] == serde_json::json!([]),
        "{compared}"
    );
    Ok(())
}

fn each_agent_passes_by_each_path_with_its_gaps() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::with_all_agents()?);
    let choices = ["--agent", "all", "--via", "all", "--scenario", "p01"];
    let ran = home.run(
        &[
            &[
                "run",
                "--strict",
                "--fail-on-fixed-gaps",
                "--beacon",
                &beacon,
            ],
            &choices[..],
        ]
        .concat(),
    );
    ran.expect(0, &["12 passed"]);
    home.run(&["replay", "latest-batch", "--strict", "--beacon", &beacon])
        .expect(0, &["12 passed"]);
    Ok(())
}

fn coverage_has_the_counters_of_all_three_programs() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::ready()?.able_to_build()?);
    let ran = home.run(&[
        "run",
        "--coverage",
        "--json",
        "--beacon",
        &beacon,
        "--scenario",
        "s02",
        "--via",
        "system",
    ]);
    let coverage = &ran.expect(0, &[]).json()["summary"]["coverage"];
    for package in [
        "cli/beacon/cmd",
        "cli/beacon-hooks/cmd",
        "collector-builder/exporter/beaconjsonexporter",
    ] {
        let share =
            &coverage["packages"][format!("github.com/asymptote-labs/agent-beacon/{package}")];
        assert!(
            share.as_f64() > Some(5.0) && coverage["missing"][0].is_null(),
            "{package}: {coverage}"
        );
    }
    Ok(())
}

fn nearly_all_fixtures_are_acted_out_and_differ_only_by_known_gaps() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::ready()?);
    let summary = &home
        .run(&["rules", "--json", "--beacon", &beacon])
        .expect(0, &[])
        .json()["summary"];
    assert!(
        summary["fixtures"] == 509 && summary["acted_out"].as_u64() >= Some(480),
        "{summary}"
    );
    Ok(())
}
