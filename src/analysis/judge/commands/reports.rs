//! Whether `status` and `doctor` say what is so.

use serde_json::{Value, json};

use super::judged_command::{CommandAssertion, JudgedCommand};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::format::record::commands::{BeaconCommandKind, CommandPhase, GuestInstallSnapshot};
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::json::array_items;
use crate::format::scenario::{InstallMode, InstallSettings, JudgeRule};

/// What was so when a command was asked.
struct ObservedInstallState<'a> {
    case: &'a JudgeContext<'a>,
    plan: &'a InstallSettings,
    host: &'a GuestInstallSnapshot,
    /// Just after the first install.
    healthy: &'a GuestInstallSnapshot,
}

pub fn check(
    case: &JudgeContext<'_>,
    plan: &InstallSettings,
    all: &[JudgedCommand<'_>],
    ledger: &mut ComparisonLedger<'_>,
) {
    let is_system = plan.mode == InstallMode::System;
    let installed = all
        .iter()
        .rfind(|ran| ran.run.moment == CommandPhase::Install);
    let Some(healthy) = installed.and_then(|ran| ran.run.host.as_ref()) else {
        return;
    };
    // After an uninstall there is a probe of its own.
    for ran in all
        .iter()
        .take_while(|ran| ran.run.kind() != Some(BeaconCommandKind::Uninstall))
    {
        let run = ran.run;
        let is_about_the_install =
            run.as_root == is_system && run.has_flag("--system") == is_system;
        let Some(host) = run
            .host
            .as_ref()
            .filter(|_| is_about_the_install && run.has_flag("--json"))
        else {
            continue;
        };
        let check = match run.kind() {
            Some(BeaconCommandKind::Status) => ObservedInstallState::status,
            Some(BeaconCommandKind::Doctor) => ObservedInstallState::doctor,
            _ => continue,
        };
        if let Some(report) = ran.require_json_report(ledger) {
            check(
                &ObservedInstallState {
                    case,
                    plan,
                    host,
                    healthy,
                },
                ran,
                &report,
                ledger,
            );
        }
    }
}

impl ObservedInstallState<'_> {
    fn listens(&self, port: u16) -> bool {
        self.host.ports.contains(&port)
    }

    fn status(&self, ran: &JudgedCommand<'_>, report: &Value, ledger: &mut ComparisonLedger<'_>) {
        let (ports, destinations) = (self.plan.ports(), self.case.destinations());
        let forwards_to = |destination| json!(destinations.contains(&destination));
        let facts = [
            ("service.running", json!(!self.host.collectors.is_empty())),
            ("collector.grpc_port", json!(ports.grpc)),
            ("collector.http_port", json!(ports.http)),
            ("collector.grpc_ready", json!(self.listens(ports.grpc))),
            ("collector.http_ready", json!(self.listens(ports.http))),
            (
                "destinations.splunk_hec.configured",
                forwards_to(ForwardDestination::Splunk),
            ),
            (
                "destinations.falcon_hec.configured",
                forwards_to(ForwardDestination::Falcon),
            ),
        ];
        let own_log = self
            .plan
            .log_path
            .as_ref()
            .map(|path| ("log_path", json!(path)));
        for (field, wanted) in facts.into_iter().chain(own_log) {
            let found = field.split('.').fold(report, |value, key| &value[key]);
            // Go leaves out what is false.
            let is_kept = *found == wanted || (found.is_null() && wanted == false);
            ran.record_check(
                JudgeRule::Report,
                is_kept,
                CommandAssertion {
                    field,
                    expected: &wanted.to_string(),
                    actual: &found.to_string(),
                },
                ledger,
            );
        }
        // Root's status is about root's own settings.
        if self.plan.mode == InstallMode::User && !self.healthy.telemetry.is_empty() {
            let agent = array_items(&report["harnesses"])
                .iter()
                .find(|one| one["name"] == self.case.evidence.harness);
            let found = agent
                .and_then(|agent| agent["telemetry_status"].as_str())
                .unwrap_or("nothing");
            let wanted = if self.host.telemetry.is_empty() {
                "not enabled"
            } else {
                "enabled"
            };
            let claim = CommandAssertion {
                field: "harnesses.*.telemetry_status",
                expected: wanted,
                actual: found,
            };
            ran.record_check(
                JudgeRule::Report,
                (found == "enabled") == (wanted == "enabled"),
                claim,
                ledger,
            );
        }
    }

    /// A doctor may word and name its checks as it likes. It must speak of what is broken, and fail nothing that works.
    fn doctor(&self, ran: &JudgedCommand<'_>, report: &Value, ledger: &mut ComparisonLedger<'_>) {
        let checks = array_items(&report["checks"]);
        let is_down = self.host.collectors.is_empty() || !self.listens(self.plan.ports().grpc);
        let lacks_hooks = self.host.hooks.len() < self.healthy.hooks.len();
        let lacks_telemetry = self.host.telemetry.len() < self.healthy.telemetry.len();
        let defects: [(bool, &str, &[&str]); 3] = [
            (is_down, "a stopped collector", &["collector", "service"]),
            (lacks_hooks, "missing hooks", &["hook"]),
            (
                lacks_telemetry,
                "missing telemetry settings",
                &["harness", "console_user", "telemetry"],
            ),
        ];
        let complaints: Vec<&Value> = checks.iter().filter(|check| is_complaint(check)).collect();
        for (_, defect, words) in defects.iter().filter(|(is_there, ..)| *is_there) {
            let speaks_of_it = |check: &&Value| {
                let name = check["name"].as_str().unwrap_or_default();
                let is_others =
                    name.starts_with("harness") && check["target"] != self.case.evidence.harness;
                let says_hook = lacks_hooks
                    && check["message"]
                        .as_str()
                        .is_some_and(|message| message.contains("hook"));
                !is_others
                    && (words.iter().any(|word| name.contains(word))
                        || (says_hook && words.contains(&"hook")))
            };
            let claim = CommandAssertion {
                field: "checks",
                expected: &format!("a complaint of {defect}"),
                actual: &listed(&complaints),
            };
            ran.record_check(
                JudgeRule::Report,
                complaints.iter().any(speaks_of_it),
                claim,
                ledger,
            );
        }
        let failures: Vec<&Value> = checks
            .iter()
            .filter(|check| check["status"] == "fail")
            .collect();
        if defects.iter().all(|(is_there, ..)| !is_there) {
            let found = if checks.is_empty() {
                "no checks".to_owned()
            } else {
                listed(&failures)
            };
            let claim = CommandAssertion {
                field: "checks",
                expected: "checks, and no failure of a healthy install",
                actual: &found,
            };
            ran.record_check(
                JudgeRule::Report,
                failures.is_empty() && !checks.is_empty(),
                claim,
                ledger,
            );
        }
        let must_fail = is_down || !failures.is_empty();
        let claim = CommandAssertion {
            field: "code",
            expected: if must_fail { "a failure" } else { "exit 0" },
            actual: &ran.run.exit_summary(),
        };
        ran.record_check(
            JudgeRule::Report,
            must_fail == (ran.run.code != Some(0)),
            claim,
            ledger,
        );
    }
}

/// That nothing has been logged yet says nothing of the settings.
fn is_complaint(check: &Value) -> bool {
    check["status"] != "ok" && check["name"] != "harness_observed"
}

fn listed(checks: &[&Value]) -> String {
    let said = |check: &&Value| {
        ["name", "message"]
            .map(|key| check[key].as_str().unwrap_or_default())
            .join(": ")
    };
    if checks.is_empty() {
        "none".to_owned()
    } else {
        checks.iter().map(said).collect::<Vec<_>>().join("; ")
    }
}
