//! Install probes and the hook channel.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_system_install_passes_with_its_gaps_and_no_warning() {
    let desk = Desk::new();
    let verdict = desk.run(INSTALL, "run").verify(&["--strict"]);
    let gaps = [
        "hook-duplicates",
        "uninstall-leaves-files",
        "uninstall-leaves-hooks",
        "uninstall-leaves-settings",
    ];
    assert_eq!(
        (verdict.gaps("known_gaps"), verdict.code),
        (gaps.to_vec(), 0)
    );
}

#[test]
fn each_probe_fails_on_a_bad_answer_and_warns_on_none() {
    let rollback = |more| {
        vec![
            ("rollback_install_rc", "1"),
            ("rollback_collector_count", "1"),
            more,
        ]
    };
    let cases = [
        (
            vec![("reinstall_restarted", "false")],
            "fail",
            "reinstall.restarted",
        ),
        (
            vec![("reinstall_restarted", "")],
            "warn",
            "reinstall.restarted",
        ),
        (
            vec![("unprivileged_uninstall_refused", "false")],
            "fail",
            "uninstall.unprivileged_refused",
        ),
        (
            vec![("unprivileged_uninstall_refused", "")],
            "warn",
            "uninstall.unprivileged_refused",
        ),
        (vec![("uninstall_ran", "")], "warn", "uninstall.probe_ran"),
        (
            vec![("uninstall_rc", "1")],
            "fail",
            "uninstall.command_succeeded",
        ),
        (
            vec![("uninstall_service_gone", "false")],
            "fail",
            "uninstall.service_removed",
        ),
        (
            vec![("uninstall_service_gone", "")],
            "warn",
            "uninstall.service_removed",
        ),
        (
            vec![("uninstall_log_retained", "false")],
            "fail",
            "uninstall.data_retained",
        ),
        (
            vec![("uninstall_status_running", "true")],
            "fail",
            "uninstall.status_agrees",
        ),
        (
            vec![(
                "uninstall_leftovers",
                "file: /etc/beacon/endpoint/config.json",
            )],
            "fail",
            "uninstall.leftovers",
        ),
        (
            vec![
                ("uninstall_leftovers", ""),
                ("uninstall_leftovers_checked", ""),
            ],
            "warn",
            "uninstall.leftovers",
        ),
        (
            vec![("rollback_install_rc", "0")],
            "fail",
            "rollback.install_failed",
        ),
        (
            vec![("rollback_error", "no stand-in")],
            "warn",
            "rollback.probe_ran",
        ),
        (
            rollback(("rollback_collector_count", "2")),
            "fail",
            "rollback.left_one_collector",
        ),
        (
            rollback(("rollback_standin_count", "1")),
            "fail",
            "rollback.left_one_collector",
        ),
        (
            rollback(("rollback_ready", "false")),
            "fail",
            "rollback.left_one_collector",
        ),
        (
            vec![("late_events", "3")],
            "warn",
            "install.flushed_in_time",
        ),
    ];
    let desk = Desk::new();
    for (changes, severity, check) in cases {
        assert_eq!(
            desk.run(INSTALL, "run")
                .meta(&changes)
                .verify(&[])
                .checks(severity),
            [check],
            "{changes:?}"
        );
    }
}

#[test]
fn neither_channel_can_stand_in_for_the_other() {
    let desk = Desk::new();
    let without_hooks = desk
        .run(INSTALL, "a")
        .events(|events| events.retain(|event| !is_hook(event)))
        .verify(&[]);
    assert_eq!(without_hooks.fails("capture.hooks")["hop"], "did_to_logged");
    assert!(without_hooks.gaps("fixed_gaps").is_empty());
    desk.run(INSTALL, "b")
        .events(|events| events.retain(is_hook))
        .verify(&[])
        .fails("capture.present");
    desk.run(INSTALL, "c")
        .events(|events| events.retain(is_hook))
        .remove("otlp.jsonl")
        .verify(&[])
        .fails("capture.sent");
}

#[test]
fn hook_events_are_held_to_what_the_agent_did() {
    let desk = Desk::new();
    let executed = |event: &Value| is_hook(event) && action("command.executed")(event);
    let verdict = desk
        .run(INSTALL, "a")
        .each(executed, |event| set_command(event, |_| "echo".into()))
        .verify(&[]);
    assert_eq!(verdict.fails("capture.command")["hop"], "did_to_logged");
    desk.run(INSTALL, "b")
        .each(executed, |event| event["session"]["id"] = json!("another"))
        .verify(&[])
        .fails("capture.session");
    desk.run(INSTALL, "d")
        .each(executed, |event| {
            event["timestamp"] = json!("2020-01-01T00:00:00Z")
        })
        .verify(&[])
        .fails("capture.time");
    let run = desk.run(INSTALL, "c");
    run.events(|events| events.push(events.iter().find(|event| executed(event)).unwrap().clone()))
        .verify(&[])
        .fails("capture.once");
}

#[test]
fn hook_events_without_a_call_are_counted_against_the_hooks_that_ran() {
    let desk = Desk::new();
    for name in ["session.started", "tool.completed", "session.ended"] {
        let lose = |events: &mut Vec<Value>| events.retain(|event| !action(name)(event));
        desk.run(INSTALL, &format!("lost-{name}"))
            .events(lose)
            .verify(&[])
            .fails("capture.hooks");
        let repeat = |events: &mut Vec<Value>| {
            events.extend(events.iter().find(|event| action(name)(event)).cloned())
        };
        desk.run(INSTALL, &format!("twice-{name}"))
            .events(repeat)
            .verify(&[])
            .fails("capture.once");
    }
    let invent = |event: &mut Value| event["event"]["action"] = json!("subagent.stopped");
    desk.run(INSTALL, "invented")
        .each(action("tool.completed"), invent)
        .verify(&[])
        .fails("capture.action");
}

#[test]
fn a_hook_event_needs_its_category_and_both_copies_of_its_command() {
    let desk = Desk::new();
    let executed = |event: &Value| is_hook(event) && action("command.executed")(event);
    for (object, key, check) in [
        ("event", "category", "capture.action"),
        ("tool", "command", "capture.command"),
    ] {
        let verdict = desk
            .run(INSTALL, key)
            .each(executed, |event| event[object][key] = json!("file"))
            .verify(&[]);
        assert_eq!(verdict.fails(check)["hop"], "did_to_logged");
    }
}

#[test]
fn a_hook_event_needs_its_file_operation_and_its_mcp_names() {
    let calls = [
        (
            "Read",
            json!({ "file_path": "/a" }),
            "file",
            json!({ "path": "/a", "operation": "read" }),
            "operation",
            "action",
        ),
        (
            "mcp__notes__save",
            json!({}),
            "mcp",
            json!({ "server": "notes", "tool": "save", "method": { "name": "tools/call" } }),
            "server",
            "mcp",
        ),
    ];
    let desk = Desk::new();
    for (tool, input, object, fields, key, rule) in calls {
        // A call that never ended, which needs no more than the hook before it.
        let call = json!({ "type": "tool_use", "id": "a", "name": tool, "input": input });
        let said = json!({ "type": "assistant", "message": { "content": [call] } });
        let run = desk.run(INSTALL, rule);
        run.write(
            "transcript.jsonl",
            format!("{said}\n{}", run.read("transcript.jsonl")),
        )
        .events(|events| {
            let mut event = events
                .iter()
                .find(|event| action("tool.invoked")(event))
                .unwrap()
                .clone();
            event["tool"] = json!({ "name": tool, "path": input["file_path"] });
            (event["command"], event[object]) = (Value::Null, fields);
            event["gen_ai"] =
                json!({ "operation": { "name": "execute_tool" }, "tool": { "name": tool } });
            events.push(event);
        });
        run.verify(&[]).is("PASS");
        let damaged = run.each(
            |event| event["tool"]["name"] == tool,
            |event| event[object][key] = json!("create"),
        );
        damaged.verify(&[]).fails(&format!("capture.{rule}"));
    }
}

#[test]
fn logging_each_action_once_fixes_the_duplicates() {
    let desk = Desk::new();
    let is_twin =
        |event: &Value| !is_hook(event) && (is_result(event) || action("prompt.submitted")(event));
    let verdict = desk
        .run(INSTALL, "a")
        .events(|events| events.retain(|event| !is_twin(event)))
        .verify(&[]);
    assert_eq!(verdict.is("PASS").gaps("fixed_gaps"), ["hook-duplicates"]);
    desk.run(INSTALL, "b")
        .events(|events| events.retain(|event| !is_result(event)))
        .verify(&[])
        .fails("capture.present");
}

#[test]
fn a_replay_through_the_collector_alone_is_not_asked_for_hooks_or_probes() {
    let desk = Desk::new();
    let run = desk.run(INSTALL, "run");
    run.events(|events| events.retain(|event| event["raw"]["otel_signal"].is_string()));
    // A replay's collector runs as the agent's user.
    run.events(|events| {
        events
            .iter_mut()
            .for_each(|event| event["user"] = json!({ "name": "agent" }))
    });
    let unset = ["install_mode", "uninstall_ran", "argv_check_ran"].map(|key| (key, ""));
    let verdict = run
        .meta(&unset)
        .meta(&[("replay_of", "earlier")])
        .verify(&["--strict"]);
    assert_eq!(verdict.is("PASS").code, 0);
}

#[test]
fn a_refused_call_takes_no_hook_event_from_one_that_ran() {
    let refused = [
        json!({ "type": "assistant", "message": { "content": [{ "type": "tool_use", "id": "a", "name": "Bash", "input": {} }] } }),
        json!({ "type": "user", "message": { "content": [
            { "type": "tool_result", "tool_use_id": "a", "is_error": true, "content": "<tool_use_error>no command" },
        ] } }),
    ];
    let desk = Desk::new();
    let run = desk.run(INSTALL, "run");
    let verdict = run
        .write(
            "transcript.jsonl",
            format!(
                "{}\n{}\n{}",
                refused[0],
                refused[1],
                run.read("transcript.jsonl")
            ),
        )
        .verify(&[]);
    assert!(
        verdict
            .is("PASS")
            .checks("info")
            .contains(&"capture.refused")
    );
}

/// The hooks of a system install, as a run's metadata lists them.
const SYSTEM_HOOKS: &str = "PermissionRequest\nPostToolUse\nPostToolUseFailure\n\
    PreToolUse for Bash|Edit|Write|MultiEdit|Read|Glob|Grep|WebFetch|WebSearch|Agent|mcp__.*\n\
    SessionEnd\nSessionStart\nStop\nSubagentStart\nSubagentStop\nUserPromptSubmit";
const SYSTEM_UNITS: &str = "/etc/systemd/system/beacon-collector.service 0644\n\
    /etc/systemd/system/multi-user.target.wants/beacon-collector.service 0777";
/// The metadata of a build that the shipped mappings do not describe.
const OTHER_BUILD: [(&str, &str); 1] = [("beacon_commit", "1234567")];

/// Returns the system install as it would be saved if it had set up these hooks.
fn install_with_hooks<'a>(desk: &'a Desk, hooks: &str) -> Run<'a> {
    let run = desk.run(INSTALL, "run");
    run.meta(&[
        ("install_was_fresh", "true"),
        ("hooks_after_install", hooks),
        ("hooks_at_start", hooks),
        ("files_after_install", SYSTEM_UNITS),
    ]);
    run
}

#[test]
fn a_hook_that_is_installed_must_log_on_any_build() {
    let desk = Desk::new();
    let run = install_with_hooks(&desk, SYSTEM_HOOKS);
    assert_eq!(run.verify(&["--strict"]).is("PASS").code, 0);
    run.events(|events| events.retain(|event| !action("session.ended")(event)))
        .meta(&OTHER_BUILD)
        .verify(&[])
        .fails("capture.hooks");
}

#[test]
fn a_hook_that_is_installed_must_be_called_on_any_build() {
    let desk = Desk::new();
    let is_start_of_call = |call: &Value| text(&call["input"]).contains("\"PreToolUse\"");
    let verdict = desk
        .run(REDACTION, "run")
        .meta(&[("hooks_at_start", SYSTEM_HOOKS)])
        .meta(&OTHER_BUILD)
        .lines("hooks.jsonl", |calls| {
            calls.retain(|call| !is_start_of_call(call))
        })
        .events(|events| events.retain(|event| !(is_hook(event) && action("tool.invoked")(event))))
        .verify(&[]);
    assert_eq!(verdict.fails("capture.hooks")["hop"], "did_to_sent");
}

#[test]
fn a_lost_hook_or_a_narrower_matcher_is_a_change_of_convention() {
    let desk = Desk::new();
    for (removed, lost_action) in [("SessionEnd\n", "session.ended"), ("Bash|", "tool.invoked")] {
        let run = install_with_hooks(&desk, &SYSTEM_HOOKS.replace(removed, ""));
        run.events(|events| events.retain(|event| !action(lost_action)(event)));
        assert_eq!(run.verify(&[]).checks("fail"), ["commands.install"]);
        let on_other_build = run.meta(&OTHER_BUILD).verify(&[]);
        assert_eq!(on_other_build.is("PASS").checks("warn").len(), 1);
    }
}

#[test]
fn a_system_install_with_no_hooks_fails_on_any_build() {
    let desk = Desk::new();
    install_with_hooks(&desk, "")
        .events(|events| events.retain(|event| !is_hook(event)))
        .meta(&OTHER_BUILD)
        .verify(&[])
        .fails("capture.hooks");
}

#[test]
fn a_further_installed_file_is_a_change_of_convention() {
    let desk = Desk::new();
    let files = format!("{SYSTEM_UNITS}\n/etc/systemd/system/beacon-inventory.timer 0644");
    let run = install_with_hooks(&desk, SYSTEM_HOOKS);
    run.meta(&[("files_after_install", &files)]);
    run.verify(&[]).fails("commands.install");
    run.meta(&OTHER_BUILD).verify(&[]).is("PASS");
}

#[test]
fn on_another_build_only_a_harmless_file_may_be_left() {
    let desk = Desk::new();
    let settings = "/home/agent/.claude/settings.json";
    for (leftover, outcome) in [
        ("file: /home/agent/.beacon/state.json".to_owned(), "PASS"),
        ("file: /etc/systemd/system/beacon.timer".to_owned(), "FAIL"),
        (format!("settings: {settings} still has OTEL_NEW"), "FAIL"),
        (format!("hooks: {settings} still has Stop"), "PASS"),
        (format!("hooks: {settings} still has Stop, New"), "FAIL"),
    ] {
        desk.run(INSTALL, "run")
            .meta(&[("uninstall_leftovers", &leftover)])
            .meta(&OTHER_BUILD)
            .verify(&[])
            .is(outcome);
    }
}

#[test]
fn an_expectation_that_needs_hooks_is_judged_only_with_them() {
    let desk = Desk::new();
    let expectations = "[{ action: prompt.submitted, why: It was asked. }, \
        { action: file.read, needs_hooks: true, why: Nothing was read. }]";
    let with_hooks = desk.run(INSTALL, "a");
    with_hooks.expecting(expectations).verify(&[]).is("FAIL");
    let without_hooks = desk.run(PLAIN, "b");
    without_hooks.expecting(expectations).verify(&[]).is("PASS");
}
