//! Seeded properties: no input panics, and damage to a required event never leaves a PASS.

use std::path::Path;

use beacon_sandbox::internals::{
    AppDirectories, JudgeOptions, RunVerifier, Scenario, VerdictOutcome,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::scenario_files::EVERY_KEY;
use crate::support::*;

/// `BEACON_SANDBOX_TEST_FUZZ=100` tries a hundred times as many cases.
fn seeded(cases: u32) -> Config {
    let factor: u32 =
        std::env::var("BEACON_SANDBOX_TEST_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    Config {
        cases: cases * factor,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn verifier(desk: &Desk) -> RunVerifier {
    let [cwd, home, cache, config, data] =
        ["", "home", "cache", "config", "data"].map(|name| desk.path(name));
    RunVerifier::new(
        &AppDirectories {
            cwd,
            home,
            checkout: None,
            cache,
            config,
            data,
        },
        None,
        JudgeOptions::default(),
    )
    .unwrap()
}

/// Where, how many bytes go, and what takes their place.
type Splice = (Index, usize, Vec<u8>);

fn splices() -> impl Strategy<Value = Vec<Splice>> {
    let telling = [
        "\"",
        "\\",
        "\\ud800",
        "\n",
        "{{",
        "}",
        "[",
        ": ",
        "*command",
        "null",
        "-1",
        "1e999",
        "é",
        "[REDACTED]",
        "...[truncated]",
    ];
    let text = prop_oneof![
        select(telling.to_vec()).prop_map(|text| text.into()),
        prop::collection::vec(any::<u8>(), 0..4)
    ];
    prop::collection::vec((any::<Index>(), 0..12_usize, text), 1..5)
}

fn spliced(text: &str, splices: &[Splice]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (place, length, inserted) in splices {
        let start = place.index(bytes.len() + 1);
        bytes.splice(
            start..bytes.len().min(start + length),
            inserted.iter().copied(),
        );
    }
    bytes
}

fn any_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        select(vec![
            Value::Null,
            json!(true),
            json!([]),
            json!({}),
            json!(""),
            json!("[REDACTED]"),
            json!(-1),
            json!(1e300)
        ]),
        any::<i64>().prop_map(Value::from),
        "\\PC{1,12}".prop_map(Value::from),
    ]
}

#[test]
fn a_damaged_scenario_is_read_or_refused_with_its_file_named() {
    proptest!(seeded(400), |(splices in splices())| {
        match Scenario::parse(Path::new("a.yaml"), &String::from_utf8_lossy(&spliced(EVERY_KEY, &splices))) {
            Ok(scenario) => prop_assert!(!scenario.expand("C").prompt.contains("{{canary}}"), "a placeholder is left"),
            Err(flaws) => prop_assert!(flaws[0].to_string().starts_with("a.yaml")),
        }
    });
}

#[test]
fn a_damaged_run_gets_a_verdict_with_a_reason() {
    let desk = Desk::new();
    let verifier = verifier(&desk);
    let fixtures = vec![PLAIN, INSTALL, "conversation", "codex", "opencode"];
    proptest!(seeded(100), |(fixture in select(fixtures), file in any::<Index>(), splices in splices())| {
        let run = desk.run(fixture, fixture);
        let entries = desk.path(&run.dir).read_dir().unwrap();
        let mut files: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        files.sort();
        let file = file.get(&files);
        run.write(file, spliced(&run.read(file), &splices));
        let verdict = verifier.verify(&desk.path(&run.dir)).verdict;
        std::fs::remove_dir_all(desk.path(&run.dir)).unwrap();
        prop_assert!(verdict.outcome == VerdictOutcome::Pass || verdict.reason.is_some());
    });
}

#[test]
fn changing_any_promoted_field_of_a_required_event_fails_the_run() {
    let desk = Desk::new();
    let verifier = verifier(&desk);
    let common = [
        "/timestamp",
        "/event/action",
        "/event/category",
        "/session/id",
        "/harness/name",
        "/message",
    ];
    let own: [(&str, &[&str]); 3] = [
        ("prompt.submitted", &["/prompt/text"]),
        (
            "approval.allowed",
            &[
                "/approval/decision",
                "/approval/reason",
                "/command/command",
                "/tool/name",
                "/gen_ai/tool/name",
            ],
        ),
        (
            "command.executed",
            &[
                "/command/command",
                "/command/duration_ms",
                "/tool/command",
                "/tool/name",
            ],
        ),
    ];
    let targets: Vec<_> = own
        .iter()
        .flat_map(|(name, fields)| fields.iter().chain(&common).map(|field| (*name, *field)))
        .collect();
    proptest!(seeded(150), |((name, pointer) in select(targets), value in any_value())| {
        let run = desk.run(PLAIN, "run");
        run.each(action(name), |event| *event.pointer_mut(pointer).unwrap() = value.clone());
        prop_assert_eq!(verifier.verify(&desk.path(&run.dir)).verdict.outcome, VerdictOutcome::Fail);
    });
}

#[test]
fn a_log_cut_anywhere_fails_the_run() {
    let desk = Desk::new();
    let verifier = verifier(&desk);
    proptest!(seeded(40), |(place in any::<Index>(), whole_lines in any::<bool>())| {
        let run = desk.run(PLAIN, "run");
        let log = run.read("runtime.jsonl");
        let kept = &log[..log.floor_char_boundary(place.index(log.trim_end().len()))];
        run.write("runtime.jsonl", if whole_lines { kept.rsplit_once('\n').unwrap_or_default().0 } else { kept });
        prop_assert_eq!(verifier.verify(&desk.path(&run.dir)).verdict.outcome, VerdictOutcome::Fail);
    });
}
