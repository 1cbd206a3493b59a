//! Tests of what counts as noise, as a change and as a regression.

use super::{SnapshotSamples, SnapshotSide, group_by_cause};
use crate::analysis::diff::{ChangeDirection, DiffChange};
use crate::format::scenario::snapshot::{
    RecordedCase, SnapshotCase, SnapshotStep, StepEnding, StepResult, VERSION_CASE,
};

fn printing(stdout: &str) -> StepResult {
    StepResult {
        ending: StepEnding::Exited(0),
        stdout: stdout.to_owned(),
        ..StepResult::default()
    }
}

fn add_case(
    samples: &mut SnapshotSamples,
    name: &str,
    base: &[StepResult],
    changed: &[StepResult],
) {
    let case = SnapshotCase {
        name: name.split(" --").take(1).collect(),
        steps: vec![SnapshotStep::beacon_command(name)],
        ..SnapshotCase::default()
    };
    for (side, results) in [(SnapshotSide::Base, base), (SnapshotSide::Changed, changed)] {
        for result in results {
            let results = vec![result.clone()];
            samples.add(
                side,
                vec![RecordedCase {
                    case: case.clone(),
                    results,
                }],
            );
        }
    }
}

fn changes_of(samples: &SnapshotSamples) -> Vec<DiffChange> {
    let causes = group_by_cause(samples.find_differences().unwrap());
    causes.iter().flat_map(|cause| cause.to_changes()).collect()
}

/// Returns the diff of one step that printed these texts. It is empty if nothing differs.
fn diff_of(base: &[&str], changed: &[&str]) -> Vec<String> {
    let mut samples = SnapshotSamples::new(Vec::new(), None);
    let [base, changed] =
        [base, changed].map(|texts| Vec::from_iter(texts.iter().map(|text| printing(text))));
    add_case(&mut samples, "status", &base, &changed);
    let details = changes_of(&samples)
        .into_iter()
        .flat_map(|change| change.details);
    details.skip(1).collect()
}

#[test]
fn what_varies_on_the_base_is_set_aside_whatever_it_looks_like() {
    for texts in [
        [
            "at 2026-01-01T10:00:01Z ok",
            "at 2026-01-01T10:00:02Z ok",
            "at 2027-03-04T11:12:13Z ok",
        ],
        ["/tmp/x-1/file", "/tmp/x-22/file", "/tmp/x-abc/file"],
        ["sig=a/b=; end", "sig=cd=; end", "sig=e/f/g=; end"],
        [
            r#"{"b": 1, "a": 2}"#,
            r#"{"a": 2, "b": 7}"#,
            r#"{"b": 9,"a": 2}"#,
        ],
        ["one\ntwo", "two\none", "two\none"],
        ["one\nsometimes\ntwo 1", "one\ntwo 2", "one\ntwo 3"],
    ] {
        assert_eq!(diff_of(&texts[..2], &texts[2..]), [""; 0], "{texts:?}");
    }
}

#[test]
fn a_change_beside_noise_still_shows() {
    let base = ["at 10:01 ok\nsteady", "at 10:02 ok\nsteady"];
    assert_eq!(
        diff_of(&base, &["at 10:03 bad\nsteady"]),
        ["- at … ok", "+ at 10:03 bad"]
    );
    assert_eq!(
        diff_of(&base, &["at 10:03 ok (stale)\nsteady"]),
        ["- at … ok", "+ at 10:03 ok (stale)"]
    );
    assert_eq!(diff_of(&base, &["at 10:03 ok"]), ["- steady"]);
    assert_eq!(
        diff_of(&["1\nkept", "2\nkept"], &["3\nother"]),
        ["- kept", "+ …"]
    );
    assert_eq!(diff_of(&["a\nsometimes", "a"], &["a\nnew"]), ["+ new"]);
    assert_eq!(
        diff_of(&[r#"{"n": 1}"#; 2], &[r#"{"n": "1"}"#]),
        ["- n: 1", r#"+ n: "1""#]
    );
}

#[test]
fn a_difference_must_be_the_same_in_each_run_of_the_changed_build() {
    let [none, one, two] = ["{}", r#"{"a": [1]}"#, r#"{"a": [1, 2]}"#];
    assert_eq!(diff_of(&[one, one], &[two, one]), [""; 0]);
    assert_eq!(diff_of(&[two, two], &[one, r#"{"a": [1, 2, 3]}"#]), [""; 0]);
    assert_eq!(diff_of(&[one, one], &[two, two]), ["+ a[]: 2"]);
    assert!(!diff_of(&[one, one], &[none, none]).is_empty());
}

#[test]
fn the_words_of_each_version_are_set_aside_on_both_sides() {
    let mut samples = SnapshotSamples::new(Vec::new(), None);
    add_case(
        &mut samples,
        VERSION_CASE,
        &[printing("beacon v1.2.3 (abc1)")],
        &[printing("beacon dev (unknown)")],
    );
    add_case(
        &mut samples,
        "status",
        &[printing("1.2.3 of /dev/null")],
        &[printing("dev of /dev/null")],
    );
    assert_eq!(changes_of(&samples), []);
}

#[test]
fn a_new_failure_or_fault_is_a_regression_and_an_old_one_is_inherited() {
    use ChangeDirection::{Improvement, Neutral, Regression};
    use StepEnding::{Declined, Exited, NotRun, Responded, TimedOut};
    for (before, after, expected) in [
        (Exited(0), Exited(1), Some(Regression)),
        (Responded(200), Responded(500), Some(Regression)),
        (Exited(1), Exited(139), Some(Regression)),
        (Exited(1), TimedOut, Some(Regression)),
        (NotRun, TimedOut, Some(Regression)),
        (TimedOut, Exited(1), Some(Improvement)),
        (Exited(1), Exited(0), Some(Neutral)),
        (TimedOut, TimedOut, None),
        (NotRun, Exited(0), None),
        (Exited(0), Declined, None),
    ] {
        let mut samples = SnapshotSamples::new(Vec::new(), None);
        let [base, changed] = [before, after].map(|ending| {
            [StepResult {
                ending,
                ..printing("")
            }]
        });
        add_case(&mut samples, "status", &base, &changed);
        let direction = changes_of(&samples)
            .first()
            .map(|change| change.key.direction);
        assert_eq!(direction, expected, "{before} → {after}");
        let is_inherited = before == TimedOut && after == TimedOut;
        assert_eq!(
            samples.inherited_faults().unwrap().len(),
            usize::from(is_inherited)
        );
    }
}

#[test]
fn one_change_in_many_steps_has_one_cause_and_another_change_has_its_own() {
    let mut samples = SnapshotSamples::new(Vec::new(), None);
    let old = [printing(r#"{"a": 1, "b": 1, "c": 1}"#)];
    add_case(
        &mut samples,
        "one",
        &old,
        &[printing(r#"{"a": 2, "b": 2, "c": 1}"#)],
    );
    add_case(
        &mut samples,
        "two",
        &old,
        &[printing(r#"{"a": 3, "b": 1, "c": 1}"#)],
    );
    add_case(
        &mut samples,
        "three",
        &old,
        &[printing(r#"{"a": 1, "b": 1, "c": 2}"#)],
    );
    let changes = changes_of(&samples);
    let keys = changes
        .iter()
        .map(|change| (change.key.cause.as_str(), change.key.field.as_str()));
    let expected = [
        ("a in stdout differs", ""),
        ("a in stdout differs", "b in stdout"),
        ("c in stdout differs", ""),
    ];
    assert_eq!(Vec::from_iter(keys), expected);
    assert_eq!(changes[0].details.last().unwrap(), "  also in 1 more: two");
}

#[test]
fn a_line_that_comes_and_goes_in_one_case_of_a_command_is_noise_in_its_others() {
    let [quiet, warning] = [printing("done"), printing("Warning: late\ndone")];
    let mut samples = SnapshotSamples::new(Vec::new(), None);
    add_case(
        &mut samples,
        "start --one",
        &[quiet.clone(), warning.clone()],
        std::slice::from_ref(&quiet),
    );
    add_case(
        &mut samples,
        "start --two",
        &[warning.clone(), warning.clone()],
        std::slice::from_ref(&quiet),
    );
    assert_eq!(changes_of(&samples), []);
    add_case(&mut samples, "stop", &[warning.clone(), warning], &[quiet]);
    assert_eq!(changes_of(&samples).len(), 1);
}
