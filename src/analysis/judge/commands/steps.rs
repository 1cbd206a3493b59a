//! Checks how each `beacon` command ended.
//!
//! A scenario can list commands to run `before` and `after` the agent's session. Each of these
//! *steps* states the exit code, output and files that its command must produce. The runner, which
//! carries out the run, also issues commands of its own, such as the install. Here those mostly
//! just have to end without a crash.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::FindingCollector;
use crate::analysis::judge::quoting::quote;
use crate::analysis::judge::wording::rule_check_name;
use crate::base::text::pluralize;
use crate::format::record::EvidenceHop;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, is_crash};
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::mapping::BeaconBehaviour;
use crate::format::scenario::{BeaconOperation, JudgeRule};

/// Checks every recorded command, and reports the scenario's steps that have no recorded command.
pub fn check(
    context: &JudgeContext<'_>,
    commands: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    for command in commands {
        match command.step {
            Some(step) if step.sync => check_sync_step(command, step, ledger, findings),
            Some(step) => check_step(command, step, ledger, findings),
            None => check_runner_command(command, ledger),
        }
    }
    report_missing_steps(context, commands, findings);
}

/// Reports how many of the scenario's steps were not run. That is a warning, except in two kinds of
/// run that skip the steps on purpose: a replay of recorded telemetry, and a run with the reference
/// collector (our own substitute for Beacon).
fn report_missing_steps(
    context: &JudgeContext<'_>,
    commands: &[JudgedCommand<'_>],
    findings: &mut FindingCollector,
) {
    // A command's `moment` is the phase of the run in which it started. Each step is a phase of its
    // own, such as `after[0]`, so a step was run if any command has its phase.
    let was_run = |phase: CommandPhase| commands.iter().any(|command| command.run.moment == phase);
    let missing_count = context
        .scenario
        .operations()
        .filter(|(phase, _)| !was_run(*phase))
        .count();
    if missing_count == 0 {
        return;
    }

    let count = pluralize(missing_count, "step");
    let steps = format!("{count} under the scenario's `before` and `after`");
    if context.is_replay() {
        findings.info("commands", format!("a replay does not run {steps}"));
    } else if !context.is_testing_beacon() {
        let summary =
            format!("the reference collector has no `beacon` commands, so it did not run {steps}");
        findings.info("commands", summary);
    } else {
        let summary = format!("the run has no record of {steps}");
        findings.warn(rule_check_name(JudgeRule::Step), summary);
    }
}

/// Checks a command that the runner chose. It must not crash. If it was started in the session
/// phase, which lies between the `before` and the `after` steps, it must exit 0.
fn check_runner_command(command: &JudgedCommand<'_>, ledger: &mut ComparisonLedger<'_>) {
    let run = command.run;
    // A command with no exit code hung. `process_health.rs` checks those, and also `ci exec`. The
    // earlier build, from which a scenario upgrades, is not under test.
    let Some(code) = run.code else {
        return;
    };
    if run.kind() == Some(BeaconCommandKind::CiExec) || run.moment == CommandPhase::EarlierBuild {
        return;
    }

    if run.moment == CommandPhase::Session {
        command.record_exit_check(JudgeRule::Step, code == 0, "exit 0", ledger);
    } else {
        let has_crashed = is_crash(code, &run.combined_output());
        command.record_exit_check(JudgeRule::Step, !has_crashed, "no crash", ledger);
    }
}

/// Checks a `sync` step. Whether Beacon has that command is a convention, and without it the step
/// is left out.
fn check_sync_step(
    command: &JudgedCommand<'_>,
    step: &BeaconOperation,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let label = command.run.label();
    let mut words = BTreeSet::new();
    if command.run.is_unknown_to_beacon() {
        let summary = format!("{label} was skipped, because this Beacon has no such command");
        findings.info("commands.sync", summary);
    } else {
        words.insert("present".to_owned());
        check_step(command, step, ledger, findings);
    }

    let comparison = RuleComparison {
        place: Some(command.place),
        field: "the command",
        ..RuleComparison::for_named(JudgeRule::Step, EvidenceHop::DidToLogged, &label)
    };
    ledger.check_behaviour(BeaconBehaviour::SyncCommand, &words, comparison);
}

/// Checks a command against everything that its step requires. If it fails, the step's `why` text
/// is added as an INFO finding.
fn check_step(
    command: &JudgedCommand<'_>,
    step: &BeaconOperation,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let run = command.run;
    let output = run.combined_output();
    let failure_count_before = ledger.failure_count(JudgeRule::Step);

    // A step may ask for any exit code, so the code is no sign of a crash. Passing 0 makes
    // `is_crash` look only for a Go panic in the output.
    let has_panicked = is_crash(0, &output);
    let ended_as_expected = run.code == Some(step.exit.into()) && !has_panicked;
    let expected_exit = format!("exit {}", step.exit);
    command.record_exit_check(JudgeRule::Step, ended_as_expected, &expected_exit, ledger);

    check_output_text(command, step, &output, ledger);
    for file in &step.creates {
        let assertion = CommandAssertion {
            field: "created",
            expected: &format!("the file {file}"),
            actual: "no such file",
        };
        let was_created = run.created.contains(file);
        command.record_check(JudgeRule::Step, was_created, assertion, ledger);
    }
    check_output_fields(command, step, &output, ledger);

    let has_failed = ledger.failure_count(JudgeRule::Step) > failure_count_before;
    if has_failed && let Some(why) = &step.why {
        findings.info("commands.why", format!("{}: {why}", run.label()));
    }
}

/// Checks the step's `contains` and `lacks` against `output`, which is stdout and stderr together.
/// A finding calls the field `stdout` whichever stream the text was on.
fn check_output_text(
    command: &JudgedCommand<'_>,
    step: &BeaconOperation,
    output: &str,
    ledger: &mut ComparisonLedger<'_>,
) {
    for required_text in &step.contains {
        let assertion = CommandAssertion {
            field: "stdout",
            expected: &format!("output with {}", quote(required_text)),
            actual: output,
        };
        let passed = output.contains(required_text);
        command.record_check(JudgeRule::Step, passed, assertion, ledger);
    }

    for forbidden_text in &step.lacks {
        let offending_line = output.lines().find(|line| line.contains(forbidden_text));
        let assertion = CommandAssertion {
            field: "stdout",
            expected: &format!("output without {}", quote(forbidden_text)),
            actual: offending_line.unwrap_or(output),
        };
        let passed = !output.contains(forbidden_text);
        command.record_check(JudgeRule::Step, passed, assertion, ledger);
    }
}

/// Checks the step's `fields`, `equals` and `matches`, which select values by dotted path.
fn check_output_fields(
    command: &JudgedCommand<'_>,
    step: &BeaconOperation,
    output: &str,
    ledger: &mut ComparisonLedger<'_>,
) {
    let run = command.run;
    let checker = OutputFieldChecker {
        command,
        printed_json: run.stdout_json(),
        streams: json!({ "stdout": run.stdout, "stderr": run.stderr }),
        output,
    };

    for path in &step.fields {
        checker.check_any_value(path, "a value", is_populated, ledger);
    }
    for (path, expected) in &step.equals {
        // Numbers are compared as floats, so that 1 equals 1.0.
        let is_equal = |actual: &Value| {
            actual == expected || (actual.is_number() && actual.as_f64() == expected.as_f64())
        };
        checker.check_any_value(path, &expected.to_string(), is_equal, ledger);
    }
    for (path, pattern) in &step.matches {
        // An invalid pattern matches nothing, so the check fails.
        let regex = Regex::new(pattern);
        let is_match = |actual: &Value| match &regex {
            Ok(regex) => !actual.is_null() && regex.is_match(&value_to_text(actual)),
            Err(_) => false,
        };
        checker.check_any_value(path, &format!("a match of /{pattern}/"), is_match, ledger);
    }
}

/// Checks values that a dotted path selects from the output of one command.
struct OutputFieldChecker<'a> {
    command: &'a JudgedCommand<'a>,
    /// The JSON that the command printed on stdout, if there is any.
    printed_json: Option<Value>,
    /// An object in which the paths `stdout` and `stderr` select the whole text of each stream.
    streams: Value,
    /// Both streams together, to show when the command printed no JSON.
    output: &'a str,
}

impl OutputFieldChecker<'_> {
    /// Records a check that passes if at least one of the values at `path` is acceptable.
    /// `expected` describes an acceptable value.
    fn check_any_value(
        &self,
        path: &str,
        expected: &str,
        is_acceptable: impl Fn(&Value) -> bool,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let document = if self.streams.get(path).is_some() {
            Some(&self.streams)
        } else {
            self.printed_json.as_ref()
        };
        let values = match document {
            Some(document) => values_at(document, path),
            None => Vec::new(),
        };

        let actual = if document.is_none() {
            format!("no JSON: {}", self.output)
        } else if values.is_empty() {
            "nothing".to_owned()
        } else {
            let texts: Vec<String> = values.iter().map(ToString::to_string).collect();
            texts.join(", ")
        };
        let assertion = CommandAssertion {
            field: path,
            expected,
            actual: &actual,
        };
        let passed = values.into_iter().any(is_acceptable);
        self.command
            .record_check(JudgeRule::Step, passed, assertion, ledger);
    }
}

/// Whether a value is something other than `null`, a blank string, or an empty list or object.
fn is_populated(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// Returns every value that a dotted path selects. A number in the path selects one item of a list,
/// and `*` selects every item of a list or member of an object.
fn values_at<'v>(value: &'v Value, path: &str) -> Vec<&'v Value> {
    // A member's name may itself contain dots.
    if let Some(member) = value.get(path) {
        return vec![member];
    }
    let Some((first_key, rest)) = path.split_once('.') else {
        return select_children(value, path);
    };
    select_children(value, first_key)
        .into_iter()
        .flat_map(|child| values_at(child, rest))
        .collect()
}

/// Returns the items or members of `value` that one part of a dotted path selects.
fn select_children<'v>(value: &'v Value, key: &str) -> Vec<&'v Value> {
    let child = match value {
        Value::Object(members) if key == "*" => return members.values().collect(),
        Value::Array(items) if key == "*" => return items.iter().collect(),
        Value::Object(members) => members.get(key),
        Value::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
        _ => None,
    };
    Vec::from_iter(child)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_selects_list_items_by_index_or_wildcard() {
        let report = json!({ "checks": [{ "name": "a" }, { "name": "b" }], "x.y": 1 });
        assert_eq!(
            values_at(&report, "checks.*.name"),
            [&json!("a"), &json!("b")]
        );
        assert_eq!(values_at(&report, "checks.1.name"), [&json!("b")]);
        assert_eq!(values_at(&report, "x.y"), [&json!(1)]);
        assert!(values_at(&report, "checks.2.name").is_empty());
    }
}
