//! Whether `status` and `doctor` say what is so.

use serde_json::{Value, json};

use super::ran::{Claim, Ran};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::ledger::Ledger;
use crate::format::record::commands::{Host, Moment, Verb};
use crate::format::record::forwarded::Destination;
use crate::format::record::json::items;
use crate::format::scenario::{Install, InstallMode, Rule};

/// What was so when a command was asked.
struct Truth<'a> {
    case: &'a Case<'a>,
    plan: &'a Install,
    host: &'a Host,
    /// Just after the first install.
    healthy: &'a Host,
}

pub fn check(case: &Case<'_>, plan: &Install, all: &[Ran<'_>], ledger: &mut Ledger<'_>) {
    let is_system = plan.mode == InstallMode::System;
    let installed = all.iter().rfind(|ran| ran.run.moment == Moment::Install);
    let Some(healthy) = installed.and_then(|ran| ran.run.host.as_ref()) else {
        return;
    };
    // After an uninstall there is a probe of its own.
    for ran in all
        .iter()
        .take_while(|ran| ran.run.verb() != Some(Verb::Uninstall))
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
        let check = match run.verb() {
            Some(Verb::Status) => Truth::status,
            Some(Verb::Doctor) => Truth::doctor,
            _ => continue,
        };
        if let Some(report) = ran.report(ledger) {
            check(
                &Truth {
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

impl Truth<'_> {
    fn listens(&self, port: u16) -> bool {
        self.host.ports.contains(&port)
    }

    fn status(&self, ran: &Ran<'_>, report: &Value, ledger: &mut Ledger<'_>) {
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
                forwards_to(Destination::Splunk),
            ),
            (
                "destinations.falcon_hec.configured",
                forwards_to(Destination::Falcon),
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
            ran.hold(
                Rule::Report,
                is_kept,
                Claim {
                    field,
                    wanted: &wanted.to_string(),
                    found: &found.to_string(),
                },
                ledger,
            );
        }
        // Root's status is about root's own settings.
        if self.plan.mode == InstallMode::User && !self.healthy.telemetry.is_empty() {
            let agent = items(&report["harnesses"])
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
            let claim = Claim {
                field: "harnesses.*.telemetry_status",
                wanted,
                found,
            };
            ran.hold(
                Rule::Report,
                (found == "enabled") == (wanted == "enabled"),
                claim,
                ledger,
            );
        }
    }

    /// A doctor may word and name its checks as it likes. It must speak of what is broken, and fail nothing that works.
    fn doctor(&self, ran: &Ran<'_>, report: &Value, ledger: &mut Ledger<'_>) {
        let checks = items(&report["checks"]);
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
            let claim = Claim {
                field: "checks",
                wanted: &format!("a complaint of {defect}"),
                found: &listed(&complaints),
            };
            ran.hold(
                Rule::Report,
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
            let claim = Claim {
                field: "checks",
                wanted: "checks, and no failure of a healthy install",
                found: &found,
            };
            ran.hold(
                Rule::Report,
                failures.is_empty() && !checks.is_empty(),
                claim,
                ledger,
            );
        }
        let must_fail = is_down || !failures.is_empty();
        let claim = Claim {
            field: "code",
            wanted: if must_fail { "a failure" } else { "exit 0" },
            found: &ran.run.ending(),
        };
        ran.hold(
            Rule::Report,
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
