//! `run`, with real Claude Code in the real sandbox.

use crate::support::{Home, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        the_shipped_suite_passes_on_the_reference_with_no_warning_and_only_the_agents_gaps,
        a_collector_that_loses_commands_fails_only_the_scenario_with_one,
        a_collector_that_never_starts_is_a_fail,
        a_beacon_that_crashes_after_a_good_session_is_a_fail,
        a_scan_that_crashes_fails_every_scenario,
        rotated_logs_are_collected_in_order,
        an_idle_agent_is_inconclusive_and_fails_a_scripted_run,
        scenarios_without_a_script_borrow_derive_or_skip,
        a_failed_setup_is_one_error_and_the_others_run,
        bad_input_names_the_thing_and_the_fix,
        mixed_repeats_are_flaky_and_failed_runs_them_again,
        scenario_text_stays_text,
        strict_wants_a_beacon_or_a_reference_that_was_asked_for,
        events_stream_as_json_lines,
        an_untapped_run_says_what_it_could_not_check,
    ]
}

fn the_shipped_suite_passes_on_the_reference_with_no_warning_and_only_the_agents_gaps() -> Tested {
    let ran = Home::ready()?.run(&["run", "--json"]);
    let verdicts = ran
        .expect(
            0,
            &["native · scripted · beacon reference · claude 2.1.220"],
        )
        .verdicts();
    for verdict in &verdicts {
        assert_eq!(verdict.is_clean().0["beacon_tested"], false);
    }
    let summary = &ran.json()["summary"];
    assert_eq!(
        (verdicts.len(), &summary["skipped"], &summary["cost_usd"]),
        (39, &16.into(), &0.0.into())
    );
    assert_eq!(
        summary["known_gaps"],
        serde_json::json!([
            "child-session-is-not-sent",
            "long-path-is-cut",
            "notice-looks-like-a-prompt",
            "unanswered-question-is-not-sent"
        ])
    );
    Ok(())
}

fn a_collector_that_loses_commands_fails_only_the_scenario_with_one() -> Tested {
    let home = Home::ready()?;
    let ran = home.run(&[
        "run",
        "--json",
        "-scenario",
        "s02",
        "-scenario=s03",
        "--beacon",
        &home.fake_beacon("drops-commands"),
    ]);
    let verdicts = ran.expect(1, &[]).verdicts();
    verdicts[0].is("PASS", "s03-file-write");
    verdicts[1]
        .is("FAIL", "s02-bash-command")
        .has("fail", "command.executed");
    Ok(())
}

fn a_collector_that_never_starts_is_a_fail() -> Tested {
    let home = Home::ready()?;
    let (code, verdict) = home.verdict("s02", &["--beacon", &home.fake_beacon("never-starts")])?;
    assert_eq!(code, 1);
    verdict.is("FAIL", "did not become ready");
    Ok(())
}

fn a_beacon_that_crashes_after_a_good_session_is_a_fail() -> Tested {
    let home = Home::ready()?;
    let (_, verdict) = home.verdict(
        "s02",
        &["--beacon", &home.fake_beacon("crashes-at-the-end")],
    )?;
    assert_eq!(
        verdict
            .is("FAIL", "panic: close of closed channel")
            .checks("fail"),
        ["beacon.exit_code"]
    );
    Ok(())
}

fn a_scan_that_crashes_fails_every_scenario() -> Tested {
    let home = Home::ready()?;
    home.scenario("detecting", "script: []\ndetects: a-rule");
    home.scenario("plain", "script: []");
    let ran = home.run(&[
        "run",
        "--json",
        "--suite",
        "scenarios",
        "--beacon",
        &home.fake_beacon("scan-crashes"),
    ]);
    let verdicts = ran.expect(1, &[]).verdicts();
    assert_eq!(verdicts.len(), 2);
    verdicts.iter().for_each(|verdict| {
        _ = verdict
            .is("FAIL", "cannot compile a rule")
            .has("fail", "detects")
    });
    Ok(())
}

fn rotated_logs_are_collected_in_order() -> Tested {
    let home = Home::ready()?;
    home.verdict("s05", &["--beacon", &home.fake_beacon("rotates")])?
        .1
        .is_clean();
    Ok(())
}

fn an_idle_agent_is_inconclusive_and_fails_a_scripted_run() -> Tested {
    let home = Home::ready()?;
    home.scenario(
        "idle",
        "sentinel: /home/agent/work/proof\nscript: [{ say: No. }]",
    );
    let ran = home.run(&[
        "run",
        "--json",
        "--scenario",
        "idle",
        "--scenario",
        "s01",
        "--retry-inconclusive",
        "1",
    ]);
    let verdicts = ran.expect(1, &["3/3"]).verdicts();
    assert_eq!(verdicts.len(), 2);
    assert!(
        verdicts[1]
            .is("INCONCLUSIVE", "proof")
            .file("meta.json")
            .contains("retry_of")
    );
    Ok(())
}

fn scenarios_without_a_script_borrow_derive_or_skip() -> Tested {
    let home = Home::ready()?;
    let wants = |action| {
        format!("sentinel: /tmp/proof\nexpect: [{{ action: {action}, why: It happened. }}]")
    };
    home.scenario("s03-file-write", &wants("file.modified"));
    home.scenario("unscripted", "");
    let derived = format!(
        "id: derived\nprompt: 'A shell command for you: echo {{{{canary}}}} > /tmp/proof'\n{}",
        wants("command.executed")
    );
    home.write("work/scenarios/derived.yml", derived);
    home.run(&["run", "--suite", "scenarios"]).expect(
        0,
        &[
            "the built-in scenario with the same id: s03-file-write",
            "a single `shell` step",
            "- shell: ",
            "2 passed, 1 skipped",
        ],
    );
    Ok(())
}

fn a_failed_setup_is_one_error_and_the_others_run() -> Tested {
    let home = Home::ready()?;
    home.scenario("broken", "setup: echo no fixture >&2; exit 7\nscript: []");
    home.scenario(
        "forged",
        "sentinel: /tmp/proof\nsetup: name=pro; echo {{canary}} > /tmp/${name}of\nscript: []",
    );
    home.scenario("lost", "cwd: nowhere\nscript: []");
    home.scenario("sound", "script: []");
    let verdicts = home
        .run(&["run", "--json", "--suite", "scenarios"])
        .expect(1, &[])
        .verdicts();
    verdicts[0].is("PASS", "sound");
    verdicts[1].is("ERROR", "scenarios/broken.yaml) failed: exit 7: no fixture");
    verdicts[2].is("ERROR", "already wrote the run's marker");
    verdicts[3].is("ERROR", "`cwd` of lost");
    Ok(())
}

fn bad_input_names_the_thing_and_the_fix() -> Tested {
    let home = Home::ready()?;
    home.write("work/file", "");
    home.write("work/half/beacon", "#!/bin/sh\n");
    home.write("work/mac/beacon", [0xcf, 0xfa, 0xed, 0xfe]);
    home.write("work/checkout/cli/beacon/go.mod", "");
    for (flags, code, phrases) in [
        (
            ["--scenario", "s02-bsh-command"],
            1,
            ["no scenario", "s02-bash-command"],
        ),
        (
            ["--scenario", "s0"],
            1,
            ["matches several scenarios", "more of the id"],
        ),
        (["--out", "file/runs"], 1, ["file/runs", "--out"]),
        (["--beacon", "nowhere"], 1, ["nowhere", "a Beacon checkout"]),
        (
            ["--beacon", "half"],
            1,
            ["half/beacon-otelcol is missing", "fix:"],
        ),
        (["--beacon", "mac"], 1, ["built for macOS", "fix:"]),
        (
            ["--beacon", "checkout"],
            1,
            ["is missing", "set `collector_build_command`"],
        ),
        (
            ["--provider", "github"],
            1,
            ["not supported", "--provider native"],
        ),
        (
            ["--provider", "local"],
            1,
            ["not supported", "--provider native"],
        ),
        (
            ["--model", "live"],
            1,
            ["needs an Anthropic API key", "--model scripted"],
        ),
        (
            ["--claude-version", "../2"],
            2,
            ["not a version", "2.1.220"],
        ),
        (["--max-cost", "NaN"], 2, ["--max-cost", "dollars"]),
    ] {
        home.run(&[&["run"], &flags[..]].concat())
            .expect(code, &phrases);
    }
    assert!(!home.path(".local/share/beacon-sandbox/runs").exists());
    Ok(())
}

fn mixed_repeats_are_flaky_and_failed_runs_them_again() -> Tested {
    let home = Home::ready()?;
    // The first run copies its marker from the agent's transcript, which is written a little late.
    // The second run gets a model that does nothing.
    let upstream = super::live::upstream_acting_once(
        "until grep -rh BEACON_SANDBOX_ ~/.claude/projects > /tmp/proof; do sleep 0.1; done",
    );
    let home = home
        .with("ANTHROPIC_BASE_URL", &upstream.url)
        .with("ANTHROPIC_API_KEY", "made-up-key-for-repeats");
    home.scenario("coin", "sentinel: /tmp/proof\nscript: []");
    home.run(&[
        "run",
        "--model",
        "live",
        "--scenario",
        "coin",
        "--repeat",
        "2",
        "--jobs",
        "1",
    ])
    .expect(0, &["1/2 passed (50%), flaky"]);
    let again = home.run(&["run", "--failed", "--json"]).verdicts();
    assert_eq!(again.len(), 1);
    again[0].is("INCONCLUSIVE", "coin");
    Ok(())
}

fn scenario_text_stays_text() -> Tested {
    let home = Home::ready()?;
    let file = r#"
id: hostile
prompt: "--version $(touch /tmp/ran) 'quoted' \"twice\" {{canary}}"
env: { AWKWARD: "a'b $(touch /tmp/ran)\n`c`" }
cwd: "it's $here"
setup: mkdir "it's \$here"
sentinel: /tmp/proof
script:
  - tool: Bash
    input: { command: "printf '\\033]0;title\\a'; [ ${#AWKWARD} = 25 -a ! -e /tmp/ran ] && echo {{canary}} > /tmp/proof" }
expect:
  - action: prompt.submitted
    equals: { prompt.text: "--version $(touch /tmp/ran) 'quoted' \"twice\" {{canary}}" }
    why: It is passed on unchanged.
"#;
    home.write("work/scenarios/hostile.yaml", file);
    home.verdict("hostile", &[])?.1.is_clean();
    Ok(())
}

fn strict_wants_a_beacon_or_a_reference_that_was_asked_for() -> Tested {
    let home = Home::ready()?;
    home.run(&["run", "--scenario", "s01", "--strict"])
        .expect(1, &["Beacon was not tested"]);
    home.run(&[
        "run",
        "--scenario",
        "s01",
        "--strict",
        "--beacon",
        "reference",
    ])
    .expect(0, &["Beacon was not tested"]);
    Ok(())
}

fn events_stream_as_json_lines() -> Tested {
    let ran = Home::ready()?.run(&["run", "--scenario", "s02", "--events"]);
    let events: Vec<serde_json::Value> = ran
        .expect(0, &[])
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).expect("JSON"))
        .collect();
    let of = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
    assert!(events[0]["event"] == "queued" && events[events.len() - 1]["event"] == "ended");
    assert!(
        of("agent")
            .any(|event| event["activity"]["tool"] == "Bash"
                && event["totals"]["cost_usd"].is_null())
    );
    let run = &of("finished").next().expect("a finished run")["run"];
    assert_eq!(run["outcome"], "PASS");
    assert_eq!(
        of("logged").next_back().expect("a tally")["tally"]["events"],
        run["event_count"]
    );
    assert_eq!(
        of("sent").next_back().expect("a count")["events"],
        run["event_count"]
    );
    Ok(())
}

fn an_untapped_run_says_what_it_could_not_check() -> Tested {
    let (_, verdict) = Home::ready()?.verdict("s02", &["--no-tap"])?;
    assert!(
        !verdict.is("PASS", "tap").checks("warn").is_empty()
            && !verdict.dir().join("otlp.jsonl").exists()
    );
    Ok(())
}
