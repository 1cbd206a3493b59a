//! `compare` and the plans that it shares with `run --changed`, in a repository that builds the fake Beacon.

use serde_json::{Value, json};

use crate::support::repository::{FAULT, Repository};
use crate::support::{Skip, Tested, named_trials, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        a_fault_of_the_base_is_inherited_and_its_runs_are_cached,
        a_dropped_gap_calls_for_its_scenario_alone,
    ];
    trials.extend(slow(named_trials![
        no_shipped_gap_excuses_an_expectation_of_the_branch,
        an_expectation_that_fails_on_the_base_proves_a_fix,
        a_difference_that_does_not_repeat_is_not_reported,
        the_plan_follows_the_code_that_changed,
    ]));
    trials
}

const MCP_SCENARIO: &str = "\
script: [{ mcp: { server: notes, tool: save, input: { text: hello } } }]
expect: [{ action: mcp.tool_invoked, fields: [mcp.server], why: Rules match on it. }]";

/// Returns a repository whose main branch builds a fake Beacon with this fault.
fn with_fault_on_main(fault: &str) -> Result<Repository, Skip> {
    let repository = Repository::new()?;
    repository.commit(fault, "The base");
    repository.git(&["branch", "--force", "main"]);
    Ok(repository)
}

fn a_fault_of_the_base_is_inherited_and_its_runs_are_cached() -> Tested {
    let home = with_fault_on_main("drops-commands")?.0;
    home.write("work/cli/beacon/notes.txt", "An edit.");
    let compare = || {
        let ran = home.run(&["compare", "--scenario", "s02", "--fail-on-change", "--json"]);
        ran.expect(0, &[]).json()
    };

    let first = compare();
    let summary = &first["summary"];
    assert!(
        summary["regressions"] == 0 && summary["inherited"].as_u64() > Some(0),
        "{summary}"
    );
    assert_eq!(first["scenarios"][0]["after"]["outcome"], "FAIL");

    let name_of = |document: &Value, side: &str| {
        let dir = document["scenarios"][0][side]["dir"]
            .as_str()
            .expect("a run");
        dir.rsplit('/').next().map(str::to_owned)
    };
    let second = compare();
    assert_eq!(name_of(&first, "before"), name_of(&second, "before"));
    assert_ne!(name_of(&first, "after"), name_of(&second, "after"));
    Ok(())
}

fn no_shipped_gap_excuses_an_expectation_of_the_branch() -> Tested {
    let repository = with_fault_on_main("drops-mcp-names")?;
    let home = &repository.0;
    home.scenario("names", MCP_SCENARIO);
    home.run(&["compare", "--agent", "claude"]).expect(
        1,
        &[
            "Plan: 1 run",
            "expect[0].mcp.tool_invoked: fails on the base, and still fails",
        ],
    );
    home.run(&["run", "--scenario", "names"])
        .expect(1, &["expect[0]"]);
    home.run(&["verify", "latest"]).expect(1, &["expect[0]"]);

    // Once it is on the main branch, it is no longer this author's claim.
    repository.commit("drops-mcp-names", "Merged");
    repository.git(&["branch", "--force", "main"]);
    home.run(&["run", "--scenario", "names"])
        .expect(0, &["known gap"]);
    Ok(())
}

fn an_expectation_that_fails_on_the_base_proves_a_fix() -> Tested {
    let home = with_fault_on_main("drops-mcp-names")?.0;
    home.scenario("names", MCP_SCENARIO);
    home.write(FAULT, "none");
    home.run(&["compare", "--scenario", "names"])
        .expect(0, &["No regressions", "fails on the base, and passes now"]);
    Ok(())
}

fn a_difference_that_does_not_repeat_is_not_reported() -> Tested {
    let home = Repository::new()?.0;
    home.run(&["compare", "--scenario", "s02", "--json"])
        .expect(0, &[]);

    // Damaging the one cached run of the base makes it differ from every other by chance.
    let cached = home.run(&["compare", "--scenario", "s02", "--json"]).json();
    let dir = cached["scenarios"][0]["before"]["dir"]
        .as_str()
        .expect("a run");
    let log_path = std::path::Path::new(dir).join("runtime.jsonl");
    let log = std::fs::read_to_string(&log_path).expect("the log");
    let kept_lines: Vec<&str> = log
        .lines()
        .filter(|line| !line.contains("\"command.executed\""))
        .collect();
    std::fs::write(&log_path, kept_lines.join("\n") + "\n").expect("damage");

    let ran = home.run(&["compare", "--scenario", "s02", "--fail-on-change", "--json"]);
    let pair = &ran.expect(0, &[]).json()["scenarios"][0];
    assert!(
        pair["changes"] == json!([]) && pair["unconfirmed"][0]["direction"] == "improvement",
        "{pair}"
    );
    Ok(())
}

/// Returns the runs that a command would make, each as `scenario agent`.
fn planned_runs(repository: &Repository, command: &[&str]) -> Vec<String> {
    let ran = repository.0.run(&[command, &["--plan", "--json"]].concat());
    let document = ran.expect(0, &[]).json();
    let runs = document["plan"]["runs"].as_array().expect("a plan").iter();
    runs.map(|run| format!("{} {}", run["scenario"], run["agent"]).replace('"', ""))
        .collect()
}

fn the_plan_follows_the_code_that_changed() -> Tested {
    const FILE: &str = "work/cli/beacon-hooks/cmd/moved.go";
    // The shipped index knows the first two functions by their names. No run enters the second.
    let source = |[entered, unentered, helper]: [u8; 3]| {
        format!(
            "package cmd\n\nfunc runOpenCodeEvent() {{\n\tnewHelper({entered})\n}}\n\n\
             func extractMessages() {{\n\tprint({unentered})\n}}\n\nfunc newHelper(int) {{\n\tprint({helper})\n}}\n"
        )
    };
    let repository = Repository::new()?;
    repository.0.write(FILE, source([0, 0, 0]));
    repository.commit("none", "The base");
    repository.git(&["branch", "--force", "main"]);

    for edit in [[1, 0, 0], [0, 0, 1]] {
        repository.0.write(FILE, source(edit));
        let mut runs = planned_runs(&repository, &["compare"]);
        assert_eq!(runs.pop().as_deref(), Some("snapshot-hooks claude"));
        assert!(
            !runs.is_empty() && runs.iter().all(|run| run.ends_with(" opencode")),
            "{runs:?}"
        );
        assert_eq!(runs, planned_runs(&repository, &["run", "--changed"]));
    }

    repository.0.write(FILE, source([0, 1, 0]));
    assert_eq!(planned_runs(&repository, &["compare"]), [""; 0]);
    repository
        .0
        .run(&["run", "--changed"])
        .expect(0, &["no scenario runs the changed code"]);
    repository
        .0
        .run(&["compare"])
        .expect(0, &["Nothing was compared", "0 of 1 changed line ran"]);
    Ok(())
}

fn a_dropped_gap_calls_for_its_scenario_alone() -> Tested {
    let repository = Repository::new()?;
    repository
        .0
        .run(&["gaps", "--drop", "long-command-cut"])
        .expect(0, &[]);
    assert_eq!(
        planned_runs(&repository, &["compare"]),
        ["t03-long-commands claude"]
    );
    Ok(())
}
