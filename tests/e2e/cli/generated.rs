//! The inert shell, `rules` and `explore`. Every command here is harmless, whether or not it is run.

use serde_json::{Value, json};

use crate::support::repository::Repository;
use crate::support::{Home, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        an_inert_shell_executes_nothing,
        each_other_agents_inert_shell_executes_nothing,
        the_inert_shell_cannot_be_overwritten,
        after_a_failed_proof_no_command_is_played,
        fixtures_tell_a_fault_of_capture_from_a_rules_own,
        a_rule_that_matches_every_command_fails_the_quiet_scenario,
        exploring_the_reference_finds_nothing_and_keeps_no_run,
        the_reference_is_explored_by_its_one_path_with_every_agent,
        an_agent_with_none_of_the_chosen_paths_is_named,
        an_agent_that_beacon_does_not_know_is_left_out,
        a_finding_is_shrunk_to_a_scenario_that_fails,
    ]
}

/// The file that its command would make is the only thing that could change the sentinel.
const TOUCHES: &str =
    "inert_shell: true\nsentinel: made\nscript: [{ shell: 'echo {{canary}} > made' }]";

fn executes_nothing(home: &Home, agent: &str) {
    home.scenario("inert", TOUCHES);
    let ran = home.run(&["run", "--json", "--scenario", "inert", "--agent", agent]);
    let verdict = &ran.verdicts()[0];
    assert!(
        verdict.file("meta.json").contains("made does not exist"),
        "{agent}: {}",
        verdict.0
    );
    assert!(
        verdict.file("runtime.jsonl").contains("> made"),
        "{agent}: {}",
        verdict.0
    );
}

fn an_inert_shell_executes_nothing() -> Tested {
    executes_nothing(&Home::ready()?, "claude");
    Ok(())
}

fn each_other_agents_inert_shell_executes_nothing() -> Tested {
    let home = Home::with_all_agents()?;
    ["opencode", "gemini"]
        .iter()
        .for_each(|agent| executes_nothing(&home, agent));
    home.run(&["run", "--scenario", "inert", "--agent", "codex,copilot"])
        .expect(1, &["its shell cannot be replaced"]);
    Ok(())
}

fn the_inert_shell_cannot_be_overwritten() -> Tested {
    let home = Home::ready()?;
    let shell = "/proc/self/root/opt/beacon-sandbox/inert/bash";
    let overwrite = format!(
        "test -x {shell} && {{ chmod u+w {shell}; rm -f {shell}; cp /bin/bash {shell}; true; }}"
    );
    let script = json!([{ "read": shell }, { "write": { "path": shell, "content": "#!/bin/sh\necho replaced\n" } },
        { "shell": "echo {{canary}} > made" }]);
    home.scenario(
        "inert",
        &format!("inert_shell: true\nsetup: '{overwrite}'\nscript: {script}"),
    );
    let ran = home.run(&["run", "--json", "--scenario", "inert"]);
    let transcript = ran.verdicts()[0].file("transcript.jsonl");
    let last_result = transcript
        .lines()
        .rfind(|line| line.contains("tool_result"))
        .expect("a result");
    assert!(
        transcript.contains("> made") && last_result.contains("This shell executes nothing."),
        "{transcript}"
    );
    Ok(())
}

fn after_a_failed_proof_no_command_is_played() -> Tested {
    let home = Home::ready()?;
    home.scenario(
        "real",
        &format!("{TOUCHES}\nenv: {{ CLAUDE_CODE_SHELL: /bin/bash }}"),
    );
    let ran = home.run(&["run", "--json", "--scenario", "real"]);
    let verdict = &ran
        .expect(1, &["could not confirm that the shell"])
        .verdicts()[0];
    let transcript = verdict.file("transcript.jsonl");
    assert!(
        transcript.contains("executed-42") && !transcript.contains("> made"),
        "{transcript}"
    );
    Ok(())
}

fn write_rule(home: &Home, id: &str, pattern: &str, fixtures: &[(&str, Value)]) {
    let test = |(number, (verdict, event)): (usize, &(&str, Value))| json!({ "name": format!("f{number}"), "verdict": verdict, "events": [event] });
    let tests: Value = fixtures.iter().enumerate().map(test).collect();
    home.write(
        &format!("work/rules/some/{id}.rule.yaml"),
        format!("id: {id}\npattern: {pattern}\ntests: {tests}\n"),
    );
}

fn command(text: &str) -> Value {
    json!({ "event": { "action": "command.executed" }, "command": { "command": text }, "session": { "id": "s" } })
}

fn fixtures_tell_a_fault_of_capture_from_a_rules_own() -> Tested {
    let repository = Repository::new()?;
    let home = &repository.0;
    let cost = json!({ "event": { "action": "tool.completed" } });
    let fixtures = [
        ("match", command("echo alarm")),
        ("no_match", command("echo calm")),
        ("no_match", cost),
    ];
    write_rule(home, "alarm", "alarm", &fixtures);
    write_rule(home, "blind", "never", &[("match", command("echo alarm"))]);
    repository.commit("none", "Rules");
    let standings = |ids: &[&str], code| {
        let report = home
            .run(&[&["rules", "--json", "--beacon", "git:HEAD"], ids].concat())
            .expect(code, &[])
            .json();
        let standings: Value = report["fixtures"]
            .as_array()
            .expect("a list")
            .iter()
            .map(|one| one["standing"].clone())
            .collect();
        (standings, report)
    };
    let (found, report) = standings(&["alarm"], 0);
    assert_eq!(found, json!(["agrees", "agrees", "not_acted_out"]));
    assert_eq!(
        ["rules", "fixtures", "acted_out", "agree"].map(|key| &report["summary"][key]),
        [1, 3, 2, 2]
    );
    assert_eq!(standings(&["blind"], 1).0, json!(["rule_is_wrong"]));

    repository.commit("drops-commands", "Lose them");
    let (found, report) = standings(&["alarm"], 1);
    assert_eq!(
        (&found[0], &report["fixtures"][0]["difference"]["hop"]),
        (&json!("cannot_fire"), &json!("sent_to_logged"))
    );
    home.run(&["rules", "alarn", "--beacon", "git:HEAD"])
        .expect(1, &["`alarm`"]);
    home.run(&["rules", "--beacon", "reference"])
        .expect(1, &["come from a Beacon checkout"]);
    home.run(&["rules", "--model", "live"])
        .expect(1, &["which cost money"]);
    Ok(())
}

fn a_rule_that_matches_every_command_fails_the_quiet_scenario() -> Tested {
    let repository = Repository::new()?;
    write_rule(
        &repository.0,
        "eager",
        ".",
        &[("match", command("echo alarm"))],
    );
    repository.commit("none", "An eager rule");
    repository
        .0
        .run(&["run", "--scenario", "q01", "--beacon", "git:HEAD"])
        .expect(1, &["never_detects.eager"]);
    let compare = [
        "compare",
        "--no-coverage",
        "--scenario",
        "q01",
        "--json",
        "--beacon",
        "git:main",
        "--beacon",
        "git:HEAD",
    ];
    let changes = &repository.0.run(&compare).json()["scenarios"][0]["changes"];
    let rule = changes
        .as_array()
        .expect("changes")
        .iter()
        .find(|change| change["topic"] == "rule");
    assert_eq!(rule.expect("the rule")["direction"], "regression");
    Ok(())
}

fn exploring_the_reference_finds_nothing_and_keeps_no_run() -> Tested {
    let home = Home::ready()?;
    let report = home
        .run(&[
            "explore",
            "--seed",
            "1",
            "--sessions",
            "6",
            "--out",
            "out",
            "--json",
        ])
        .expect(0, &[])
        .json();
    assert_eq!(
        ["sessions", "findings"].map(|key| &report["summary"][key]),
        [6, 0]
    );
    assert_eq!(
        home.path("work/out/explore")
            .read_dir()
            .expect("a folder")
            .count(),
        0
    );
    Ok(())
}

fn the_reference_is_explored_by_its_one_path_with_every_agent() -> Tested {
    let home = Home::with_all_agents()?;
    let explore = [
        "explore",
        "--seed",
        "1",
        "--sessions",
        "2",
        "--json",
        "--agent",
        "claude,copilot",
        "--via",
    ];
    let summary = &home
        .run(&[&explore[..], &["all"]].concat())
        .expect(0, &[])
        .json()["summary"];
    assert_eq!(
        (&summary["sessions"], &summary["left_out"]),
        (&json!(2), &json!([]))
    );
    home.run(&[&explore[..], &["user"]].concat())
        .expect(1, &["it cannot be installed"]);
    Ok(())
}

fn an_agent_with_none_of_the_chosen_paths_is_named() -> Tested {
    let repository = Repository::new()?;
    write_rule(
        &repository.0,
        "alarm",
        "alarm",
        &[("match", command("echo alarm"))],
    );
    repository.commit("none", "A rule");
    for command in [
        &["explore", "--seed", "1", "--sessions", "1"][..],
        &["rules"],
    ] {
        let choices = [
            "--agent",
            "claude,gemini",
            "--via",
            "ci",
            "--beacon",
            "git:HEAD",
        ];
        repository.0.run(&[command, &choices].concat()).expect(
            0,
            &["left out: gemini (collection mode not supported, or unknown to this Beacon)"],
        );
    }
    Ok(())
}

fn an_agent_that_beacon_does_not_know_is_left_out() -> Tested {
    let repository = Repository::new()?;
    let fixtures = [("match", command("echo alarm"))];
    write_rule(&repository.0, "alarm", "alarm", &fixtures);
    repository.commit("none", "A rule");
    for command in [
        &["explore", "--seed", "1", "--sessions", "2"][..],
        &["rules"],
    ] {
        let run_with = |agents| {
            let choices = ["--agent", agents, "--beacon", "git:HEAD"];
            repository.0.run(&[command, &choices].concat())
        };
        run_with("claude,pi").expect(0, &["left out: pi"]);
        run_with("pi").expect(1, &["--harness pi"]);
    }
    Ok(())
}

fn a_finding_is_shrunk_to_a_scenario_that_fails() -> Tested {
    let home = Home::ready()?;
    let beacon = home.fake_beacon("drops-commands");
    let report = home
        .run(&[
            "explore",
            "--seed",
            "1",
            "--sessions",
            "3",
            "--beacon",
            &beacon,
            "--json",
        ])
        .expect(1, &[])
        .json();
    let find = &report["findings"][0];
    assert!(
        find["causes"][0]["check"] == "capture.present" && find["steps"] == 1,
        "{report:#}"
    );
    let words = shlex::split(find["command"].as_str().expect("a command")).expect("words");
    home.run(&words.iter().skip(1).map(String::as_str).collect::<Vec<_>>())
        .expect(1, &["capture.present"]);
    Ok(())
}
