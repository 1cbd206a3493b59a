//! Whether the agent did enough for Beacon to be judged on it.

use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::{CitedOccurrences, FindingCollector, quote};
use crate::base::text::{excerpt, pluralize};
use crate::format::record::logged::LoggedEvent;
use crate::format::record::schema::is_tool_action;
use crate::format::record::{CallOutcome, EvidenceStatus};
use crate::format::scenario::JudgeRule;
use crate::store::LOG;
use crate::store::meta::{ObservedFlag, RunMeta};
use crate::store::verdict::EvidenceCitation;

const SENTINEL: &str = "sentinel.agent_acted";
const SESSION: &str = "session.agent_succeeded";

/// Returns what a probe found, or `Unknown` unless the probe is known to have run.
fn answer(probed: ObservedFlag, found: ObservedFlag) -> ObservedFlag {
    if probed == ObservedFlag::Yes {
        found
    } else {
        ObservedFlag::Unknown
    }
}

fn sentinel(meta: &RunMeta) -> ObservedFlag {
    answer(meta.session.sentinel_probed, meta.session.sentinel_present)
}

/// The reason why the run is inconclusive, if it is.
pub fn check_inconclusive(
    case: &JudgeContext<'_>,
    findings: &mut FindingCollector,
) -> Option<String> {
    let meta = case.meta;
    let spent = meta.session.budget_spent == ObservedFlag::Yes
        || case
            .did
            .final_report
            .as_ref()
            .is_some_and(|ending| ending.is_budget_exhausted);
    if spent {
        findings
            .info(
                "session.budget",
                "the session ended because its budget was spent",
            )
            .set_why("Raise `budget_usd` to let it finish.");
    }
    if let Some(model) = &meta.session.unpriced_model {
        findings
            .warn(
                "session.cost",
                format!(
                    "the cost is estimated: the price of {} is not known",
                    excerpt(model, 60)
                ),
            )
            .set_why(
                "The estimate is high, so that the budget ends the session early rather than late.",
            );
    }
    if let Some(failure) = &meta.session.model_failure {
        findings
            .info("session.model", failure)
            .set_why("Another try may go well; see `--retry-inconclusive`.");
        return Some(failure.clone());
    }
    let idle = match &case.scenario.sentinel {
        Some(path) => by_sentinel(meta, path, findings),
        None => by_session(case, findings),
    };
    if meta.session.timed_out == ObservedFlag::Yes {
        let reason = "the session did not end within its timeout";
        findings
            .info("session.timed_out", reason)
            .set_why("A killed session may not have sent what it did. Raise `timeout_seconds` if it needs longer.");
        return Some(reason.to_owned());
    }
    if let Some(first) = meta.session.unplayed.first() {
        findings
            .info("session.unplayed", first)
            .set_why("The conversation did not go as the script has it, so expectations were not judged.")
            .add_notes(&meta.session.unplayed[1..]);
    }
    let idle = idle.or_else(|| meta.session.unplayed.first().cloned());
    idle.map(|reason| {
        if spent {
            format!("the budget was spent, and {reason}")
        } else {
            reason
        }
    })
}

fn by_sentinel(meta: &RunMeta, path: &str, findings: &mut FindingCollector) -> Option<String> {
    let detail = meta
        .session
        .sentinel_detail
        .as_deref()
        .map(|detail| excerpt(detail, 200));
    match sentinel(meta) {
        ObservedFlag::Yes => {
            findings.info(SENTINEL, format!("the agent left the canary in {path}"));
        }
        ObservedFlag::Unknown => {
            findings
                .warn(SENTINEL, format!("{path} was not probed"))
                .set_why("A missing event may mean an idle agent, not a fault of Beacon's.")
                .add_notes(detail);
        }
        ObservedFlag::No => {
            let reason = format!("the agent left no canary in {path}");
            findings
                .info(SENTINEL, &reason)
                .set_why("It did nothing to record, so expectations were not judged.")
                .add_notes(detail);
            return Some(reason);
        }
    }
    None
}

fn by_session(case: &JudgeContext<'_>, findings: &mut FindingCollector) -> Option<String> {
    let needs_tool = case.scenario.expect.iter().any(|one| {
        case.is_applicable(one)
            && !one.optional
            && one.min_matches() > 0
            && is_tool_action(&one.action)
    });
    let agent = case.evidence.agent_title;
    let reason = match answer(case.meta.session.known, case.meta.session.ok) {
        ObservedFlag::No if case.meta.session.failed_as_scripted != ObservedFlag::Yes => {
            format!("{agent}'s session failed")
        }
        _ if needs_tool && used_no_tool(case) => "the agent called no tool".to_owned(),
        ObservedFlag::No => {
            findings.pass(
                SESSION,
                format!("{agent}'s session failed, as the scenario meant it to"),
            );
            return None;
        }
        ObservedFlag::Yes => {
            findings.pass(SESSION, format!("{agent}'s session succeeded"));
            return None;
        }
        ObservedFlag::Unknown => {
            findings
                .warn(SESSION, format!("how {agent}'s session ended is unknown"))
                .set_why("A missing event may mean a failed session, not a fault of Beacon's.");
            return None;
        }
    };
    let said = case
        .did
        .final_report
        .as_ref()
        .map(|ending| excerpt(&ending.text, 200))
        .filter(|text| !text.is_empty());
    findings
        .info(SESSION, &reason)
        .set_why("There was nothing to record, so expectations were not judged.")
        .add_notes(said);
    Some(reason)
}

/// Whether the agent called no tool. Without a transcript, a final report of one turn shows that.
fn used_no_tool(case: &JudgeContext<'_>) -> bool {
    let did = case.did;
    match case.evidence.coverage.did {
        EvidenceStatus::Complete => did
            .calls
            .iter()
            .all(|call| call.outcome == CallOutcome::Refused),
        _ => {
            did.sessions.is_empty()
                && did
                    .final_report
                    .as_ref()
                    .is_some_and(|ending| ending.turn_count == Some(1))
        }
    }
}

/// Looks for the write that made the sentinel. Without a transcript, that is the one thing the agent surely did.
pub struct SentinelWriteChecker {
    /// The sentinel's file name, or `None` if this run does not need the check.
    name: Option<String>,
    /// Whether some logged event could have written the sentinel.
    has_possible_write: bool,
    other_files: CitedOccurrences,
}

impl SentinelWriteChecker {
    pub fn new(case: &JudgeContext<'_>) -> Self {
        let path =
            case.scenario.sentinel.as_deref().filter(|_| {
                sentinel(case.meta) == ObservedFlag::Yes && case.did.sessions.is_empty()
            });
        let name = path
            .and_then(|path| path.rsplit(['/', '\\']).next())
            .map(str::to_owned);
        Self {
            name,
            has_possible_write: false,
            other_files: CitedOccurrences::default(),
        }
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let Some(name) = &self.name else { return };
        match (event.action(), event.text("file.path")) {
            // Either can write any file without naming it.
            ("command.executed" | "mcp.tool_invoked", _) => self.has_possible_write = true,
            ("file.modified" | "file.created", path) if path.ends_with(name.as_str()) => {
                self.has_possible_write = true
            }
            ("file.modified" | "file.created", path) if !path.is_empty() => {
                self.other_files.add(|| {
                    EvidenceCitation::at_line(LOG, line, quote(path)).with_field("file.path")
                });
            }
            _ => {}
        }
    }

    pub fn report(&self, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
        let Some(name) = &self.name else { return };
        let check = NamedCheck::new(JudgeRule::Sentinel, "sentinel.write_logged");
        if self.has_possible_write {
            ledger.record_passed_check(check);
            return;
        }
        if !self.other_files.has_any() {
            return;
        }

        let writes = pluralize(self.other_files.count, "write");
        let summary =
            format!("the agent wrote {name}, and the log has {writes} to other files only");
        if let Some(finding) = ledger.fail_check(check, &summary, findings) {
            finding
                .set_why("No logged command could have written it either, so the write was lost or logged with the wrong path.")
                .add_evidence(self.other_files.evidence());
        }
    }
}
