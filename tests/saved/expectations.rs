//! The keys of an expectation, and how a miss explains itself.

use serde_json::json;

use crate::support::*;

#[test]
fn each_key_is_met_by_the_right_event_and_missed_without_it() {
    let cases = [
        ("contains: '{{canary}} | tee'", "contains: tool_use_id"),
        (
            r"contains: ['&& true', '\u0026\u0026 true']",
            "contains: ['&& true', '| tee']",
        ),
        (
            "fields: [command.duration_ms, raw.attributes.event.sequence]",
            "fields: command.exit_code",
        ),
        (
            "equals: { tool.name: Bash, file.path: null }",
            "equals: { tool.name: bash }",
        ),
        (
            "equals: { raw.attributes.success: 'true' }",
            "equals: { raw.attributes.success: true }",
        ),
        (
            "matches: { command.command: '^echo .* {{sentinel}}$' }",
            "matches: { command.command: '^tee' }",
        ),
        (
            "matches: { command.duration_ms: '^[0-9]+$' }",
            "matches: { file.path: '.*' }",
        ),
        (
            "contains: 日本語, min_count: 2",
            "contains: 日本語, min_count: 3",
        ),
        (
            "contains: 日本語, max_count: 2",
            "contains: 日本語, max_count: 1",
        ),
        ("contains: rm -f, max_count: 0", "max_count: 0"),
        (
            "after: prompt.submitted",
            "contains: '{{canary}}', after: file.read",
        ),
        (
            "only: live, contains: absent",
            "only: scripted, contains: absent",
        ),
        (
            "optional: yes, contains: absent",
            "optional: no, contains: absent",
        ),
    ];
    let written = cases
        .iter()
        .flat_map(|(met, missed)| [met, missed])
        .map(|keys| format!("{{ action: command.executed, why: x, {keys} }}"));
    let desk = Desk::new();
    let verdict = desk
        .run(MIXED, "run")
        .expecting(&format!("[{}]", written.collect::<Vec<_>>().join(", ")))
        .verify(&[]);
    let missed: Vec<String> = (0..cases.len())
        .map(|case| format!("expect[{}].command.executed", case * 2 + 1))
        .collect();
    assert_eq!(verdict.checks("fail"), missed);
    assert!(verdict.checks("warn").is_empty());
}

#[test]
fn a_miss_shows_the_nearest_event_and_where_the_value_went() {
    let desk = Desk::new();
    desk.run(PLAIN, "cut")
        .each(action("command.executed"), |event| {
            set_command(event, |_| "echo".into())
        });
    desk.call(&["verify", "cut"]).exits(1);
    desk.call(&["show", "cut", "--all"])
        .says("[command.command] is \"echo\" and lacks")
        .says("only in raw.attributes.tool_input and raw.attributes.tool_parameters");

    desk.run(PLAIN, "moved")
        .each(action("command.executed"), |event| {
            event["event"]["action"] = json!("tool.invoked")
        });
    desk.call(&["verify", "moved"])
        .says("no command.executed event was logged");
    desk.call(&["show", "moved", "--all"])
        .says("would match, but its action is tool.invoked");
}

#[test]
fn one_action_reported_by_two_harnesses_counts_once() {
    let desk = Desk::new();
    for (harness, misses) in [("claude_code", false), ("another", true)] {
        let run = desk.run(PLAIN, harness);
        run.expecting("[{ action: command.executed, min_count: 2, why: x }]")
            .events(|events| {
                let mut twin = events
                    .iter()
                    .find(|event| is_result(event))
                    .unwrap()
                    .clone();
                twin["harness"]["name"] = json!(harness);
                events.push(twin);
            });
        assert_eq!(
            run.verify(&[])
                .checks("fail")
                .contains(&"expect[0].command.executed"),
            misses
        );
    }
}

#[test]
fn after_looks_within_one_session() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.as_go_tool_run()
        .each(action("prompt.submitted"), |event| {
            event["session"]["id"] = json!("another")
        });
    assert_eq!(
        run.verify(&[]).checks("fail"),
        ["expect[1].command.executed"]
    );
}

#[test]
fn equal_commands_of_two_sessions_count_as_two() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.expecting("[{ action: command.executed, min_count: 2, why: x }]")
        .events(|events| {
            let mut twin = events
                .iter()
                .find(|event| is_result(event))
                .unwrap()
                .clone();
            (twin["harness"]["name"], twin["session"]["id"]) = (json!("another"), json!("another"));
            events.push(twin);
        });
    assert!(
        !run.verify(&[])
            .checks("fail")
            .contains(&"expect[0].command.executed")
    );
}

#[test]
fn a_hint_names_the_attribute_that_is_most_like_the_field() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.expecting("[{ action: command.executed, fields: gen_ai.tool.call.id, why: x }]");
    desk.call(&["verify", "run"])
        .exits(1)
        .says("only in raw.attributes.tool_use_id");
}

#[test]
fn one_that_could_never_fail_is_refused() {
    let desk = Desk::new();
    for (keys, message) in [
        (
            "action: command.exectued",
            "did you mean `command.executed`?",
        ),
        (
            "action: command.executed, fields: comand.command",
            "no field `comand.command`",
        ),
    ] {
        let run = desk.run(PLAIN, "run");
        run.expecting(&format!("[{{ {keys}, max_count: 0, why: x }}]"));
        assert!(text(&run.verify(&[]).is("ERROR").json["reason"]).contains(message));
        desk.call(&["check", "runs/run/scenario.yaml"])
            .exits(1)
            .says(message);
    }
}

#[test]
fn a_slip_that_would_make_a_condition_hold_always_or_apply_never_is_refused() {
    let desk = Desk::new();
    let expecting = |keys: &str| format!("[{{ action: command.executed, why: x, {keys} }}]");
    for (keys, message) in [
        (
            "equals: { command.comand: null }",
            "no field `command.comand`",
        ),
        (
            "matches: { command.command: 'echo|' }",
            "matches every text",
        ),
        (
            "matches: { command.command: '^(echo)?' }",
            "matches every text",
        ),
        ("matches: { command.command: 'x*$' }", "matches every text"),
        ("matches: { command.command: '' }", "matches every text"),
        ("agents: claud", "claud"),
    ] {
        let run = desk.run(PLAIN, "run");
        run.expecting(&expecting(keys));
        assert!(text(&run.verify(&[]).is("ERROR").json["reason"]).contains(message));
        desk.call(&["check", "runs/run/scenario.yaml"])
            .exits(1)
            .says(message);
    }

    for (keys, other_keys, code, message) in [
        ("agents: codex", "agents: claude", 1, "never be checked"),
        ("only: live", "budget_usd: 0", 1, "never be checked"),
        (
            "",
            "after: [{ beacon: a, matches: { stdout: '.*' } }]",
            1,
            "matches every text",
        ),
        (
            "optional: true, after: promt.submitted",
            "",
            0,
            "can never be met",
        ),
        (
            "matches: { file.path: '^[^x]*$', message: '.*' }",
            "",
            0,
            "valid",
        ),
        ("matches: { file.path: 'a|' }, max_count: 0", "", 0, "valid"),
    ] {
        let expect = expecting(keys);
        desk.write(
            "a.yaml",
            format!("id: a\nprompt: a\nscript: []\nexpect: {expect}\n{other_keys}"),
        );
        desk.call(&["check", "a.yaml"]).exits(code).says(message);
    }
}

#[test]
fn a_replay_judges_one_for_a_path_only_if_its_session_was_recorded_by_that_path() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.expecting("[{ action: token.usage, min_count: 99, via: ci, why: x }, { action: prompt.submitted, why: x }]");
    run.meta(&[("replay_of", "earlier"), ("recorded_via", "ci")])
        .verify(&[])
        .fails("expect[0].token.usage");
    let verdict = run.meta(&[("recorded_via", "user")]).verify(&[]);
    assert!(verdict.is("PASS").checks("info").contains(&"expect.via"));
}

#[test]
fn a_replay_leaves_out_one_about_beacons_own_commands_and_says_so() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.expecting("[{ action: telemetry.enabled, min_count: 3, why: x }, { action: prompt.submitted, why: x }]");
    run.verify(&[]).fails("expect[0].telemetry.enabled");
    let verdict = run.meta(&[("replay_of", "earlier")]).verify(&[]);
    assert!(verdict.is("PASS").checks("info").contains(&"expect.replay"));
    let verdict = run
        .expecting("[{ action: telemetry.enabled, why: x }]")
        .verify(&[]);
    assert!(
        verdict.checks("warn").contains(&"expect.replay"),
        "nothing is left to judge"
    );
}
