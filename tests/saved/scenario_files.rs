//! `check`, `new` and `schema`.

use std::path::Path;

use beacon_sandbox::internals::Scenario;
use serde_json::{Value, json};

use crate::snapshot_files::SNAPSHOT_KEYS;
use crate::support::*;

pub const EVERY_KEY: &str = include_str!("every-key.yaml");
const AGENT_KEYS: &str = include_str!("agent-keys.yaml");
const COMMAND_KEYS: &str = include_str!("command-keys.yaml");
const RULE_KEYS: &str = include_str!("rule-keys.yaml");
pub const OVERRIDE_KEYS: &str = include_str!("override-keys.yaml");
const STAND_IN_KEYS: &str = include_str!("stand-in-keys.yaml");
const CONVERSATION_KEYS: &str = include_str!("conversation-keys.yaml");
const SMALL: &str = "id: small\nprompt: Say {{canary}}\nexpect:\n  - action: prompt.submitted\n    why: It was asked.\n";

#[test]
fn a_flaw_is_reported_with_its_line_and_its_fix() {
    let cases = [
        (
            "    contians: x",
            ":6: unknown key `contians`",
            "did you mean `contains`?",
        ),
        (
            "  - action: file.read",
            ":6: `why` is missing",
            "add `why:`",
        ),
        (
            "  - action: file.read\n    why: ' '",
            ":7: `expect[1].why` is blank",
            "say why it matters",
        ),
        (
            "    matches:\n      command.command: '('",
            ":7: bad regular expression",
            "correct it",
        ),
        (
            "    contains: '{{canry}}'",
            ":6: unknown placeholder `{{canry}}`",
            "did you mean `{{canary}}`?",
        ),
        (
            "    contains: ['']",
            ":6: `expect[0].contains[0]` is empty",
            "remove it",
        ),
        (
            "    fields: [a..b]",
            ":6: \"a..b\" is not a valid dotted field path",
            "command.command",
        ),
        (
            "    min_count: 3\n    max_count: 2",
            ":7: `max_count` is below",
            "raise it",
        ),
        (
            "    min_count: '3'",
            ":6: expected a whole number",
            "correct the value",
        ),
        ("    why: Twice.", ":6: `why` is given twice", "keep one"),
        (
            "---\nid: other",
            ":7: a second YAML document",
            "file of its own",
        ),
        ("\tcwd: x", ":6: not valid YAML", "indent with spaces"),
        (
            "cwd: ../up",
            ":6: `cwd` points outside the work directory",
            "relative path",
        ),
        (
            "setup: touch {{sentinel}}",
            ":6: `{{sentinel}}` is used and no sentinel is set",
            "add `sentinel:`",
        ),
        (
            "sentinel: /a/done\nsetup: touch done",
            ":7: `setup` mentions the `sentinel` file",
            "let only the agent write",
        ),
        (
            "install: { nss_only_user: true }",
            ":6: `nss_only_user` needs a system install",
            "mode: system",
        ),
        (
            "install: { mode: sytem }",
            ":6: unknown value `sytem`",
            "did you mean `system`?",
        ),
        (
            "script:\n  - say: a\n  - { tool: Bash, say: b }",
            ":8: a step takes exactly one of",
            "`say`",
        ),
        (
            "script:\n  - { tool: Bash, input: { command: '{{n}}' } }",
            ":7: `{{n}}` can be used only",
            "add `repeat:`",
        ),
        (
            "script:\n  - { tool: Bash, repeat: 4000000000 }",
            ":6: the script exceeds the limit",
            "lower `repeat`",
        ),
        (
            "script: [{ say: a }, { shell: b }]",
            ":6: `say` ends the session",
            "put a `user` or a `resume`",
        ),
        (
            "script: [{ say: a, answer: deny }]",
            ":6: `answer` needs a tool call",
            "`shell`",
        ),
        (
            "script: [{ shell: a, answer: no }]",
            ":6: unknown value `no`",
            "deny",
        ),
        (
            "script: [{ parallel: [{ user: a }] }]",
            ":6: `parallel` takes only calls",
            "`shell`",
        ),
        (
            "script: [{ api_error: 200 }]",
            ":6: 200 is not an HTTP error status",
            "529",
        ),
        (
            "script: [{ compact: true }]",
            ":6: there is nothing to compact",
            "after a call",
        ),
        (
            "script: [{ read: a, background: true }]",
            ":6: this call cannot run in the background",
            "`shell`",
        ),
        (
            "script: [{ shell: a, interrupt_when: b }, { shell: c }]",
            ":6: an interrupt ends the agent's turn",
            "`user`",
        ),
        (
            "script: [{ subagent: { prompt: a, script: [{ user: b }] } }]",
            ":6: a subagent's script cannot contain a prompt",
            "move",
        ),
        (
            "script: [{ plan: a }, { plan: b }]",
            ":6: the agent is not in plan mode",
            "not after a plan has been approved",
        ),
        (
            "script: [{ mcp: { server: a b, tool: c } }]",
            ":6: \"a b\" is not a valid name for an MCP",
            "letters",
        ),
        (
            "script: [{ user: '{{canry}}' }]",
            ":6: unknown placeholder",
            "`{{canary}}`",
        ),
        ("via: hooks", ":6: unknown value `hooks`", "system"),
        (
            "via: ci\ninstall: { mode: user }",
            ":6: `via` does not include the collection mode",
            "add `user`",
        ),
        (
            "    via: user\nvia: ci",
            ":6: the scenario runs in none of these collection modes",
            "name a collection mode",
        ),
    ];
    for (added, place, fix) in cases {
        let flaws =
            Scenario::parse(Path::new("a.yaml"), &format!("{SMALL}{added}\n")).expect_err(added);
        let message = flaws[0].to_string();
        assert!(
            message.starts_with(&format!("a.yaml{place}")) && message.contains(fix),
            "{added:?} gave {message}"
        );
    }
}

#[test]
fn every_broken_file_is_reported_at_once() {
    let desk = Desk::new();
    desk.write("suite/a.yaml", SMALL);
    desk.write("suite/b.yml", SMALL);
    desk.write("suite/c.yaml", SMALL.replace("small", "../up"));
    desk.write("suite/d.yaml", b"id: caf\xe9\n");
    desk.write("suite/e.yaml", "");
    desk.write(
        "suite/f.yaml",
        SMALL.replace("small", "f") + "    known_gap: mcp-name-empty\n",
    );
    let ran = desk.call(&["check", "suite"]);
    ran.exits(1)
        .says("b.yml:1: the id `small` is already used by")
        .says("c.yaml:1: the id \"../up\" cannot be used as a file name");
    ran.says("d.yaml:1: is not UTF-8")
        .says("e.yaml")
        .says("did you mean `mcp-names-empty`?")
        .says("5 problems");
}

#[test]
fn input_past_a_limit_is_refused() {
    let input = |keys: String| {
        format!(
            "{SMALL}script:\n- tool: Bash\n  input:\n    {}",
            keys.replace('\n', "\n    ")
        )
    };
    let doubled = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect::<String>();
    let cases = [
        input(format!("a0: &a0 [x]\n{doubled}")),
        input(format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(500_000),
            "*a,".repeat(100)
        )),
        input(format!("a: {}", "[".repeat(900_000))),
        input(format!("a: {}{}", "[".repeat(70), "]".repeat(70))),
        "#".repeat(2 << 20),
        input(format!("a: {}", r#"["]","#.repeat(180_000))),
        format!(
            "{SMALL}    matches:\n{}",
            (0..300)
                .map(|n| format!("      a{n}: '(\\w{{100}}){{2}}'\n"))
                .collect::<String>()
        ),
    ];
    let desk = Desk::new();
    for content in cases {
        desk.write("a.yaml", content);
        desk.call(&["check", "a.yaml"]).exits(1).says("limit");
    }
}

#[test]
fn the_scenarios_and_gaps_of_the_first_release_still_load() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/scenarios-0.1");
    Desk::new()
        .call(&["check", folder])
        .exits(0)
        .says("19 scenarios");
}

#[test]
fn the_keys_for_commands_and_hosts_load() {
    Scenario::parse(Path::new("a.yaml"), COMMAND_KEYS).unwrap();
}

#[test]
fn brackets_in_text_are_no_nesting() {
    let setup = "  printf '\\033[0m'\n".repeat(2100);
    assert!(Scenario::parse(Path::new("a.yaml"), &format!("{SMALL}setup: |\n{setup}")).is_ok());
}

#[test]
fn a_scenario_reads_the_same_however_it_was_saved() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{EVERY_KEY}")
            .encode_utf16()
            .flat_map(unit)
            .collect()
    };
    let forms: [Vec<u8>; 5] = [
        EVERY_KEY.trim_end().into(),
        format!("\u{feff}\n\n{EVERY_KEY}")
            .replace('\n', "\r\n")
            .into(),
        format!("---\n{EVERY_KEY}---\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    let desk = Desk::new();
    for form in forms {
        desk.write("scénarios/a.YML", form);
        desk.call(&["check", "scénarios"])
            .exits(0)
            .says("1 scenario");
        desk.call(&["list", "--suite", "scénarios"])
            .exits(0)
            .says("Every key, 日本語 included");
    }
}

#[test]
fn expanding_fills_every_placeholder_and_writes_out_repeats() {
    let scenario = Scenario::parse(Path::new("a.yaml"), EVERY_KEY)
        .unwrap()
        .expand("C");
    let shown = format!("{scenario:?}");
    assert!(
        !shown.contains("{{") && shown.contains("echo 2 C > /home/agent/work/done.txt"),
        "{shown}"
    );
    assert_eq!(scenario.script.unwrap().len(), 5);
    assert_eq!(scenario.expect[1].contains, ["C"]);
}

#[test]
fn the_shipped_files_and_the_manuals_examples_are_valid() {
    let desk = Desk::new();
    desk.call(&["check"]).exits(0);
    let payload = r#"{"hook_event_name":"beforeSubmitPrompt","prompt":"{{canary}}"}"#;
    desk.write("payloads/my-session.jsonl", payload);
    for page in [
        include_str!("../../docs/scenarios.md"),
        include_str!("../../docs/verdicts.md"),
    ] {
        for example in page
            .split("```yaml\n")
            .skip(1)
            .map(|rest| rest.split_once("```").unwrap().0)
        {
            let file = if example.contains("\nrule:") {
                "gaps/a.yaml"
            } else {
                "a.yaml"
            };
            desk.write(file, example);
            desk.call(&["check", file]).exits(0);
        }
    }
}

#[test]
fn every_key_of_the_schema_is_in_a_fixture() {
    let schema = Desk::new().call(&["schema"]).exits(0).json();
    assert_eq!(schema["required"], json!(["id"]));
    assert_eq!(
        schema["anyOf"],
        json!([{ "required": ["expect"] }, { "required": ["disabled"] }, { "required": ["snapshot"] }])
    );
    let kinds = schema["definitions"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema]);
    for key in kinds
        .filter_map(|kind| kind["properties"].as_object())
        .flat_map(|keys| keys.keys())
    {
        assert!(
            [
                EVERY_KEY,
                CONVERSATION_KEYS,
                AGENT_KEYS,
                STAND_IN_KEYS,
                RULE_KEYS,
                OVERRIDE_KEYS,
                COMMAND_KEYS,
                SNAPSHOT_KEYS
            ]
            .concat()
            .contains(&format!("{key}:")),
            "{key} is new: add it to a new fixture"
        );
    }
}

#[test]
fn new_writes_a_valid_file_and_overwrites_none() {
    let desk = Desk::new();
    desk.call(&["new", "null"])
        .exits(0)
        .says("scenarios/null.yaml");
    desk.call(&["check", "scenarios/null.yaml"]).exits(0);
    desk.call(&["new", "null"])
        .exits(1)
        .says("already has the id");
    desk.write("scenarios/mine.yaml", "unfinished");
    desk.call(&["new", "mine"]).exits(1);
    assert_eq!(desk.read("scenarios/mine.yaml"), "unfinished");
    desk.call(&["new", "../up"])
        .exits(1)
        .says("cannot be used as a file name");
}

#[test]
fn a_draft_has_the_runs_calls_and_is_met_by_that_run() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    desk.call(&["new", "again", "--from", "latest", "--suite", "suite"])
        .exits(0);
    let draft: Value = serde_saphyr::from_str(&desk.read("suite/again.yaml")).unwrap();
    assert_eq!(
        draft["script"][0],
        json!({ "shell": "echo {{canary}} | tee {{sentinel}}" })
    );
    assert_eq!(items(&draft["script"][1]["parallel"]).len(), 7);
    assert_eq!(
        draft["script"][5]["subagent"]["script"][0]["read"],
        "{{workdir}}/repo/README.md"
    );
    assert!(items(&draft["expect"]).len() > 8);
    run.meta(&[("scenario", "again")])
        .verify(&["--suite", "suite"])
        .is("PASS");

    desk.run(PLAIN, "old").as_go_tool_run();
    desk.call(&["new", "from-go", "--from", "old"]).exits(0);
    assert!(
        desk.read("scenarios/from-go.yaml")
            .contains("command: echo {{canary}} | tee {{sentinel}}")
    );
}

#[test]
fn a_stand_in_is_read_with_the_files_beside_it() {
    let desk = Desk::new();
    desk.write("a.yaml", STAND_IN_KEYS);
    desk.write("exports.json", r#"{"resourceLogs": []}"#);
    desk.call(&["check", "a.yaml"]).exits(1).says("calls.jsonl");
    desk.write("calls.jsonl", r#"{"hook_event_name": "sessionStart"}"#);
    desk.call(&["check", "a.yaml"]).exits(0);
}

#[test]
fn the_keys_about_rules_refuse_what_would_defeat_them() {
    let desk = Desk::new();
    let check = |from: &str, to: &str| {
        desk.write("a.yaml", RULE_KEYS.replace(from, to));
        desk.call(&["check", "a.yaml"])
    };
    check("", "").exits(0);
    check("shell: echo hello", "tool: Monitor")
        .exits(1)
        .says("bypass `inert_shell`");
    check(r#""*""#, "one-rule")
        .exits(1)
        .says("is in both `detects` and `never_detects`");
}
