//! Checks the JSON output of Beacon's `doctor` command against what is really broken.
//!
//! The output has a list of `checks`, each with a `name`, a `status` and a `message`. Beacon may
//! name and word these as it likes. It must complain about each defect, must not fail a healthy
//! install, and must exit with a code that agrees.

use serde_json::Value;

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::json::array_items;
use crate::format::scenario::JudgeRule;

/// A way in which an install of Beacon can be broken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InstallDefect {
    /// The collector (Beacon's telemetry server) is not running, or nothing listens on its gRPC
    /// port.
    StoppedCollector,
    /// The agent's settings have lost some of Beacon's hooks.
    MissingHooks,
    /// The agent's settings have lost some of the entries that make it send telemetry.
    MissingTelemetrySettings,
}

impl InstallDefect {
    fn description(self) -> &'static str {
        match self {
            Self::StoppedCollector => "a stopped collector",
            Self::MissingHooks => "missing hooks",
            Self::MissingTelemetrySettings => "missing telemetry settings",
        }
    }

    /// Returns the keywords for this defect. A doctor check is about the defect if its name
    /// contains one of them.
    fn check_name_keywords(self) -> &'static [&'static str] {
        match self {
            Self::StoppedCollector => &["collector", "service"],
            Self::MissingHooks => &["hook"],
            Self::MissingTelemetrySettings => &["harness", "console_user", "telemetry"],
        }
    }

    /// Whether one of doctor's checks is about this defect. `harness` is Beacon's name for the
    /// agent that ran. That is decided by the check's name or, for missing hooks, also by its
    /// message.
    fn is_subject_of(self, doctor_check: &Value, harness: &str) -> bool {
        let name = string_member(doctor_check, "name");
        let is_about_other_agent = name.starts_with("harness") && doctor_check["target"] != harness;
        if is_about_other_agent {
            return false;
        }

        let keywords = self.check_name_keywords();
        keywords.iter().any(|keyword| name.contains(keyword))
            || (self == Self::MissingHooks
                && string_member(doctor_check, "message").contains("hook"))
    }
}

/// Checks the `report` of one `doctor` command against the `defects` that the install had at the
/// time. `harness` is Beacon's name for the agent that ran.
pub fn check(
    command: &JudgedCommand<'_>,
    report: &Value,
    defects: &[InstallDefect],
    harness: &str,
    ledger: &mut ComparisonLedger<'_>,
) {
    let doctor_checks = array_items(&report["checks"]);
    let complaints: Vec<&Value> = doctor_checks
        .iter()
        .filter(|doctor_check| is_complaint(doctor_check))
        .collect();
    let failed_checks: Vec<&Value> = doctor_checks
        .iter()
        .filter(|doctor_check| doctor_check["status"] == "fail")
        .collect();

    for defect in defects {
        let is_reported = complaints
            .iter()
            .any(|complaint| defect.is_subject_of(complaint, harness));
        let assertion = CommandAssertion {
            field: "checks",
            expected: &format!("a complaint of {}", defect.description()),
            actual: &describe_checks(&complaints),
        };
        command.record_statement(defect.description(), is_reported, assertion, ledger);
    }

    if defects.is_empty() {
        check_healthy_report(command, doctor_checks, &failed_checks, ledger);
    }

    // Only a stopped collector has to make `doctor` fail. For the other defects, a warning is
    // enough.
    let must_fail = defects.contains(&InstallDefect::StoppedCollector) || !failed_checks.is_empty();
    let has_failed = command.run.code != Some(0);
    let expected = if must_fail { "a failure" } else { "exit 0" };
    command.record_exit_check(JudgeRule::Report, has_failed == must_fail, expected, ledger);
}

/// Records that doctor has checks, and that none of them fails a healthy install. Each check is a
/// statement of its own, so that a comparison of two builds can tell a new one from one that broke.
fn check_healthy_report(
    command: &JudgedCommand<'_>,
    doctor_checks: &[Value],
    failed_checks: &[&Value],
    ledger: &mut ComparisonLedger<'_>,
) {
    let mut record = |statement: &str, passed: bool, actual: &str| {
        let assertion = CommandAssertion {
            field: "checks",
            expected: "checks, and no failure of a healthy install",
            actual,
        };
        command.record_statement(statement, passed, assertion, ledger);
    };
    if doctor_checks.is_empty() {
        record("", false, "no checks");
    }
    for doctor_check in doctor_checks
        .iter()
        .filter(|other| !failed_checks.contains(other))
    {
        record(string_member(doctor_check, "name"), true, "no failure");
    }
    if !failed_checks.is_empty() {
        let names: Vec<&str> = failed_checks
            .iter()
            .map(|failed| string_member(failed, "name"))
            .collect();
        record(&names.join(", "), false, &describe_checks(failed_checks));
    }
}

/// Whether a doctor check says that something is wrong with the install. The check named
/// `harness_observed` complains only that nothing has been logged yet, so it does not count.
fn is_complaint(doctor_check: &Value) -> bool {
    doctor_check["status"] != "ok" && doctor_check["name"] != "harness_observed"
}

/// Lists doctor checks as `name: message; name: message`, or returns `none`.
fn describe_checks(doctor_checks: &[&Value]) -> String {
    if doctor_checks.is_empty() {
        return "none".to_owned();
    }
    let mut descriptions = Vec::new();
    for doctor_check in doctor_checks {
        let name = string_member(doctor_check, "name");
        let message = string_member(doctor_check, "message");
        descriptions.push(format!("{name}: {message}"));
    }
    descriptions.join("; ")
}

/// Returns the string that a JSON object has under `key`, or `""` if it has none.
fn string_member<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}
