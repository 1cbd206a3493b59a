//! `verify --mutate`.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn all_catches_every_mode_by_its_own_check_and_changes_nothing() {
    let desk = Desk::new();
    let mut checks = BTreeSet::new();
    for fixture in [MIXED, INSTALL, CONVERSATION] {
        let run = desk.run(fixture, fixture);
        let contents = || {
            ["runtime.jsonl", "otlp.jsonl", "meta.json", "verdict.json"].map(|file| run.read(file))
        };
        let before = contents();
        let document = desk
            .call(&["verify", fixture, "--mutate", "all", "--json"])
            .exits(0)
            .json();
        checks.extend(
            items(&document["mutations"])
                .iter()
                .map(|mutant| text(&mutant["caught_by"][0]).to_owned()),
        );
        assert_eq!(contents(), before);
    }
    let rules = "sent present once invented order session time action decision command prompt path mcp field usage failure secret hooks";
    let others = [
        "invariant.jsonl_parseable",
        "invariant.no_secret_leak",
        "uninstall.service_removed",
        "uninstall.data_retained",
        "uninstall.leftovers",
        "hook.crash",
        "hook.hang",
        "hook.block",
        "expect[0].prompt.submitted",
        "expect[2].command.executed",
    ];
    for check in rules
        .split(' ')
        .map(|rule| format!("capture.{rule}"))
        .chain(others.map(str::to_owned))
    {
        assert!(checks.contains(&check), "nothing was caught by {check}");
    }
}

#[test]
fn one_mode_exits_1_when_caught_and_0_when_it_survives() {
    let desk = Desk::new();
    desk.run(PLAIN, "run").as_go_tool_run();
    desk.call(&["verify", "--mutate", "drop-commands", "run"])
        .exits(1)
        .says("The damage was caught by expect[1]");
    desk.call(&["verify", "run", "-mutate", "drop-action:cost.usage"])
        .exits(0)
        .says("NOT caught");
    desk.call(&["verify", "run", "--mutate", "all"])
        .exits(0)
        .says("8 of 8 mutations caught");
}

#[test]
fn a_mode_that_proves_nothing_is_refused() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    for mode in [
        "leave-service",
        "drop-action:file.read",
        "wrong-path",
        "expect:9",
    ] {
        desk.call(&["verify", "run", "--mutate", mode])
            .exits(1)
            .says("nothing of that kind to corrupt");
    }
    desk.call(&["verify", "run", "--mutate", "corupt-line"])
        .exits(1)
        .says("did you mean `corrupt-line`?");
    run.meta(&[("secret_in_argv", "true")]);
    desk.call(&["verify", "run", "--mutate", "all"])
        .exits(1)
        .says("would not show that the checks work");
}

/// The kinds that src/analysis/mutate/sweep_report.rs lists, as an operation and its subject.
const MAY_SURVIVE: [&str; 7] = [
    "add-field model",
    "add-field gen_ai.tool.call.result",
    "add-field command.duration_ms",
    "add-field error.type",
    "add-field branch",
    "add-field endpoint.agent_version",
    "alter-field endpoint.agent_version",
];

#[test]
fn a_sweep_catches_98_in_100_and_only_the_documented_kinds_survive() {
    sweep(&[(PLAIN, "sweep:400"), (INSTALL, "sweep:100")]);
}

#[test]
#[ignore = "takes two minutes; .ci/run has it"]
fn so_does_a_sweep_of_each_other_agent() {
    let desk = Desk::new();
    for fixture in ["codex", COPILOT, "opencode", GEMINI] {
        desk.run(fixture, fixture);
        desk.call(&["verify", fixture, "--mutate", "sweep:300"])
            .exits(0);
    }
}

#[test]
#[ignore = "takes half a minute; .ci/run has it"]
fn all_is_caught_for_each_other_agent_and_includes_its_tokens() {
    let desk = Desk::new();
    for fixture in ["codex", COPILOT, "opencode", GEMINI] {
        desk.run(fixture, fixture);
        desk.call(&["verify", fixture, "--mutate", "all"])
            .exits(0)
            .says("double-usage");
    }
}

#[test]
#[ignore = "takes two minutes; .ci/run has it"]
fn so_does_a_larger_sweep_of_more_runs() {
    sweep(&[
        (PLAIN, "sweep"),
        (MIXED, "sweep:500"),
        (INSTALL, "sweep:1000"),
        (SESSIONS, "sweep:100"),
        (CONVERSATION, "sweep:100"),
    ]);
}

fn sweep(fixtures_and_modes: &[(&str, &str)]) {
    let desk = Desk::new();
    for &(fixture, mode) in fixtures_and_modes {
        desk.run(fixture, fixture);
        let document = desk
            .call(&["verify", fixture, "--mutate", mode, "--json"])
            .exits(0)
            .json();
        for survivors in items(&document["sweeps"][0]["survivors"]) {
            let kind = format!(
                "{} {}",
                text(&survivors["operation"]),
                text(&survivors["subject"])
            );
            assert!(
                MAY_SURVIVE.contains(&kind.as_str()),
                "{fixture}: {survivors}"
            );
        }
    }
}
