//! Whether each command ended well, and each step of `before` and `after` as its scenario says.

use regex::Regex;
use serde_json::Value;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::ledger::findings::{FindingCollector, quote};
use crate::analysis::judge::wording::rule_check_name;
use crate::base::text::pluralize;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, is_crash};
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::{BeaconOperation, JudgeRule};

pub fn check(
    case: &JudgeContext<'_>,
    all: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    for ran in all {
        match ran.step {
            Some(step) => check_step(ran, step, ledger, findings),
            None => check_own_command(ran, ledger),
        }
    }
    let was_run = |moment: &CommandPhase| all.iter().any(|ran| ran.run.moment == *moment);
    let missing = case
        .scenario
        .operations()
        .filter(|(moment, _)| !was_run(moment))
        .count();
    let steps = format!("{} of `before` and `after`", pluralize(missing, "step"));
    match missing {
        0 => {}
        _ if case.is_replay() => {
            _ = findings.info("commands", format!("a replay leaves out {steps}"))
        }
        _ if !case.is_testing_beacon() => {
            _ = findings.info(
                "commands",
                format!("the reference collector has no commands for {steps}"),
            )
        }
        _ => {
            _ = findings.warn(
                rule_check_name(JudgeRule::Step),
                format!("the run has no record of {steps}"),
            )
        }
    }
}

/// One that the runner started of its own accord. A hang, and the wrapper around the agent, have checks of their own.
fn check_own_command(ran: &JudgedCommand<'_>, ledger: &mut ComparisonLedger<'_>) {
    let run = ran.run;
    let Some(code) = run.code.filter(|_| {
        run.kind() != Some(BeaconCommandKind::CiExec) && run.moment != CommandPhase::EarlierBuild
    }) else {
        return;
    };
    let (wanted, kept) = match run.moment {
        CommandPhase::Session => ("exit 0", code == 0),
        _ => ("no crash", !is_crash(code, &run.combined_output())),
    };
    ran.record_check(
        JudgeRule::Step,
        kept,
        CommandAssertion {
            field: "code",
            expected: wanted,
            actual: &run.exit_summary(),
        },
        ledger,
    );
}

fn check_step(
    ran: &JudgedCommand<'_>,
    step: &BeaconOperation,
    ledger: &mut ComparisonLedger<'_>,
    findings: &mut FindingCollector,
) {
    let (run, text, before) = (
        ran.run,
        ran.run.combined_output(),
        ledger.failure_count(JudgeRule::Step),
    );
    // A step may ask for any code, but never for a panic.
    let ended_well = run.code == Some(step.exit.into()) && !is_crash(0, &text);
    let mut hold = |kept, field: &str, wanted: &str, found: &str| {
        ran.record_check(
            JudgeRule::Step,
            kept,
            CommandAssertion {
                field,
                expected: wanted,
                actual: found,
            },
            ledger,
        )
    };
    hold(
        ended_well,
        "code",
        &format!("exit {}", step.exit),
        &run.exit_summary(),
    );
    for wanted in &step.contains {
        hold(
            text.contains(wanted),
            "stdout",
            &format!("output with {}", quote(wanted)),
            &text,
        );
    }
    for unwanted in &step.lacks {
        let line = text.lines().find(|line| line.contains(unwanted));
        hold(
            !text.contains(unwanted),
            "stdout",
            &format!("output without {}", quote(unwanted)),
            line.unwrap_or(&text),
        );
    }
    for file in &step.creates {
        hold(
            run.created.contains(file),
            "created",
            &format!("the file {file}"),
            "no such file",
        );
    }
    let (json, streams) = (
        run.stdout_json(),
        serde_json::json!({ "stdout": run.stdout, "stderr": run.stderr }),
    );
    let mut hold_at = |path: &str, wanted: &str, fits: &dyn Fn(&Value) -> bool| {
        let document = if streams.get(path).is_some() {
            Some(&streams)
        } else {
            json.as_ref()
        };
        let values = document
            .map(|document| values_at(document, path))
            .unwrap_or_default();
        let found = match (document, values.as_slice()) {
            (None, _) => format!("no JSON: {text}"),
            (_, []) => "nothing".to_owned(),
            (_, values) => values
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        };
        hold(values.into_iter().any(fits), path, wanted, &found);
    };
    for path in &step.fields {
        hold_at(path, "a value", &is_populated);
    }
    for (path, wanted) in &step.equals {
        hold_at(path, &wanted.to_string(), &|found| {
            found == wanted || (found.is_number() && found.as_f64() == wanted.as_f64())
        });
    }
    for (path, pattern) in &step.matches {
        let regex = Regex::new(pattern).ok();
        let fits = |found: &Value| {
            !found.is_null()
                && regex
                    .as_ref()
                    .is_some_and(|regex| regex.is_match(&value_to_text(found)))
        };
        hold_at(path, &format!("a match of /{pattern}/"), &fits);
    }
    if let Some(why) = step
        .why
        .as_ref()
        .filter(|_| ledger.failure_count(JudgeRule::Step) > before)
    {
        findings.info("commands.why", format!("{}: {why}", run.label()));
    }
}

fn is_populated(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        _ => true,
    }
}

/// Follows a dotted path. A number picks an item of a list, and `*` every item or member.
fn values_at<'v>(value: &'v Value, path: &str) -> Vec<&'v Value> {
    let (key, rest) = path
        .split_once('.')
        .map_or((path, None), |(key, rest)| (key, Some(rest)));
    let next: Vec<&Value> = match (value, key) {
        (Value::Object(members), _) if members.contains_key(path) => return vec![&members[path]],
        (Value::Object(members), "*") => members.values().collect(),
        (Value::Array(items), "*") => items.iter().collect(),
        (Value::Array(items), _) => key
            .parse()
            .ok()
            .and_then(|index: usize| items.get(index))
            .into_iter()
            .collect(),
        _ => value.get(key).into_iter().collect(),
    };
    match rest {
        Some(rest) => next
            .into_iter()
            .flat_map(|value| values_at(value, rest))
            .collect(),
        None => next,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_reaches_into_lists() {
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
