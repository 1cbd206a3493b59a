//! Judging each fixture again, and comparing the result with the verdict that was saved with it.

use serde_json::{Value, json};

use crate::support::*;

/// The fixtures whose saved verdict is a false FAIL. Tests in `agents.rs` and `conversations.rs`
/// check that they pass.
const SAVED_WITH_FALSE_FAIL: [&str; 2] = [LOST_TURN, REDACTION];

/// The gaps that have been added or removed since the fixtures were saved.
const CHANGED_GAPS: [&str; 3] = [
    "input-tokens-include-the-cache",
    "notice-looks-like-a-prompt",
    "opencode-deletion-lacks-tool-path",
];

/// Returns the parts of a verdict that must not change. Wording and `info` findings may.
fn stable_parts(verdict: &Verdict) -> Value {
    let mut gaps = verdict.gaps("known_gaps");
    gaps.retain(|id| !CHANGED_GAPS.contains(id));
    json!({
        "outcome": verdict.json["outcome"],
        "failing_checks": verdict.checks("fail"),
        "warning_checks": verdict.checks("warn"),
        "known_gaps": gaps,
    })
}

#[test]
fn each_fixture_gets_the_outcome_checks_and_gaps_of_its_saved_verdict() {
    let desk = Desk::new();
    for entry in fixture_runs_dir().read_dir().unwrap() {
        let fixture = entry.unwrap().file_name().into_string().unwrap();
        if SAVED_WITH_FALSE_FAIL.contains(&fixture.as_str()) {
            continue;
        }

        // The saved verdict is read first, because `verify` overwrites it.
        let run = desk.run(&fixture, &fixture);
        let saved = Verdict {
            code: 0,
            json: serde_json::from_str(&run.read("verdict.json")).unwrap(),
        };
        let current = run.verify(&[]);

        assert_eq!(stable_parts(&current), stable_parts(&saved), "{fixture}");
    }
}
