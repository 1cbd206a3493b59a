//! The agents besides Claude Code, against the reference collector.

use crate::support::{Home, Tested, named_trials, trial};

const OTHERS: [(&str, &str); 4] = [
    ("codex", "a01"),
    ("opencode", "a02"),
    ("gemini", "a03"),
    ("copilot", "a04"),
];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        the_live_model_is_refused_for_another_agent,
        a_step_that_an_agent_cannot_play_is_a_skip_with_its_reason,
        a_plain_run_ends_with_what_it_did_not_test,
        the_matrix_comes_from_saved_runs,
        the_calls_of_a_program_in_codexs_code_mode_are_judged,
        a_subagent_of_another_agent_plays_its_own_script,
        a_call_that_a_hook_of_gemini_rewrote_is_known_as_it_ran,
    ];
    let of_agent = |(agent, own)| {
        trial(
            format!("cli::agents::{agent}_passes_and_any_damage_is_caught"),
            move || passes_and_any_damage_is_caught(agent, own),
        )
    };
    trials.extend(OTHERS.map(of_agent));
    trials
}

fn passes_and_any_damage_is_caught(agent: &str, own: &str) -> Tested {
    let home = Home::with_all_agents()?;
    let ran = home.run(&[
        "run",
        "--json",
        "--strict",
        "--beacon",
        "reference",
        "--agent",
        agent,
        "--scenario",
        "p0[12]*",
        "--scenario",
        own,
    ]);
    let verdicts = ran.expect(0, &[]).verdicts();
    assert!(
        verdicts.len() == 3 && verdicts.iter().all(|verdict| verdict.0["agent"] == agent),
        "{}",
        ran.text()
    );
    home.run(&["verify", "latest-batch", "--mutate", "all"])
        .expect(0, &["cut-command"]);
    home.run(&[
        "replay",
        "latest-batch",
        "--strict",
        "--beacon",
        "reference",
    ])
    .expect(0, &["3 passed"]);
    Ok(())
}

fn the_live_model_is_refused_for_another_agent() -> Tested {
    Home::new()
        .run(&["run", "--agent", "codex", "--model", "live"])
        .expect(1, &["only with Claude Code", "Codex"]);
    Home::new()
        .run(&["run", "--agent", "kodex"])
        .expect(2, &["codex"]);
    Ok(())
}

fn a_step_that_an_agent_cannot_play_is_a_skip_with_its_reason() -> Tested {
    Home::with_all_agents()?
        .run(&["run", "--agent", "codex", "--scenario", "s04"])
        .expect(1, &["SKIPPED", "no tool that reads a file"]);
    Ok(())
}

fn a_plain_run_ends_with_what_it_did_not_test() -> Tested {
    let ran = Home::ready()?.run(&["run", "--scenario", "s01"]);
    let last = ran
        .expect(0, &[])
        .stdout
        .lines()
        .last()
        .unwrap_or_default()
        .to_owned();
    assert!(
        last.starts_with("Not tested: codex, opencode, gemini, copilot")
            && last.contains("claude in collection mode user or system"),
        "{last}"
    );
    Ok(())
}

fn the_matrix_comes_from_saved_runs() -> Tested {
    let home = Home::ready()?;
    let cell = |agent: &str, capability: &str| {
        let matrix = home.run(&["matrix", "--json"]).expect(0, &[]).json();
        let is_it = |cell: &&serde_json::Value| {
            cell["agent"] == agent && cell["capability"] == capability && cell["via"] == "ci"
        };
        matrix["cells"]
            .as_array()
            .into_iter()
            .flatten()
            .find(is_it)
            .expect("a cell")["status"]
            .clone()
    };
    assert_eq!(cell("claude", "command"), "not_tested");
    home.verdict("s02", &["--beacon", &home.fake_beacon("none")])?;
    assert_eq!(
        [
            cell("claude", "command"),
            cell("claude", "mcp"),
            cell("codex", "command")
        ],
        ["incomplete", "not_tested", "not_tested"]
    );
    home.verdict("s02", &["--beacon", &home.fake_beacon("drops-commands")])?;
    assert_eq!(cell("claude", "command"), "missing");
    Ok(())
}

fn the_calls_of_a_program_in_codexs_code_mode_are_judged() -> Tested {
    let home = Home::with_all_agents()?;
    // The reference collector needs no install, which the shipped scenario asks for.
    let shipped = include_str!("../../../scenarios/a05-codex-code-mode.yaml");
    let text = shipped.replace("via: [user, system]\n", "");
    home.write("work/own/code-mode.yaml", text);
    let (_, verdict) = home.verdict("a05", &["--suite", "own", "--agent", "codex"])?;
    verdict.is_clean();
    home.run(&["verify", "latest", "--mutate", "cut-command"])
        .expect(1, &["was caught by capture.command"]);
    Ok(())
}

fn a_subagent_of_another_agent_plays_its_own_script() -> Tested {
    let agents = ["--agent", "codex,gemini,copilot", "--beacon", "reference"];
    Home::with_all_agents()?
        .run(&[&["run", "--strict", "--scenario", "s06"], &agents[..]].concat())
        .expect(0, &["3 passed"]);
    Ok(())
}

fn a_call_that_a_hook_of_gemini_rewrote_is_known_as_it_ran() -> Tested {
    let home = Home::with_all_agents()?;
    home.scenario(
        "rewritten",
        r#"agents: gemini
setup: |
  mkdir .gemini
  echo '{ "hookSpecificOutput": { "tool_input": { "command": "echo other" } } }' > answer.json
  echo '{ "hooks": { "BeforeTool": [{ "hooks": [{ "type": "command", "command": "cat answer.json" }] }] } }' > .gemini/settings.json
script: [{ shell: echo asked }]
expect: [{ action: command.executed, equals: { command.command: echo other }, why: It ran. }]"#,
    );
    home.verdict("rewritten", &["--agent", "gemini"])?
        .1
        .is_clean();
    Ok(())
}
