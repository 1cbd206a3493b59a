//! Whether the agent did enough for Beacon to be judged on it.

use super::case::Case;
use super::findings::{Findings, Sightings, quote};
use crate::base::text::{count, excerpt};
use crate::format::record::logged::Event;
use crate::format::record::schema::is_tool_action;
use crate::format::record::{Fate, Presence};
use crate::store::LOG;
use crate::store::meta::{Meta, Observed};
use crate::store::verdict::Citation;

const SENTINEL: &str = "sentinel.agent_acted";
const SESSION: &str = "session.agent_succeeded";

/// Early runs of the Go tool have no key that says whether the probe ran, and there only a yes can be trusted.
fn answer(probed: Observed, found: Observed) -> Observed {
    match probed {
        Observed::Yes => found,
        Observed::Unknown if found == Observed::Yes => found,
        _ => Observed::Unknown,
    }
}

fn sentinel(meta: &Meta) -> Observed {
    answer(meta.session.sentinel_probed, meta.session.sentinel_present)
}

/// The reason why the run is inconclusive, if it is.
pub fn check(case: &Case<'_>, findings: &mut Findings) -> Option<String> {
    let meta = case.meta;
    let spent = meta.session.budget_spent == Observed::Yes
        || case
            .did
            .ending
            .as_ref()
            .is_some_and(|ending| ending.budget_spent);
    if spent {
        findings
            .info(
                "session.budget",
                "the session ended because its budget was spent",
            )
            .why("Raise `budget_usd` to let it finish.");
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
            .why(
                "The estimate is high, so that the budget ends the session early rather than late.",
            );
    }
    if let Some(failure) = &meta.session.model_failure {
        findings
            .info("session.model", failure)
            .why("Another try may go well; see `--retry-inconclusive`.");
        return Some(failure.clone());
    }
    let idle = match &case.scenario.sentinel {
        Some(path) => by_sentinel(meta, path, findings),
        None => by_session(case, findings),
    };
    if meta.session.timed_out == Observed::Yes {
        let reason = "the session did not end within its timeout";
        findings
            .info("session.timed_out", reason)
            .why("A killed session may not have sent what it did. Raise `timeout_seconds` if it needs longer.");
        return Some(reason.to_owned());
    }
    if let Some(first) = meta.session.unplayed.first() {
        findings
            .info("session.unplayed", first)
            .why("The conversation did not go as the script has it, so expectations were not judged.")
            .notes(&meta.session.unplayed[1..]);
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

fn by_sentinel(meta: &Meta, path: &str, findings: &mut Findings) -> Option<String> {
    let detail = meta
        .session
        .sentinel_detail
        .as_deref()
        .map(|detail| excerpt(detail, 200));
    match sentinel(meta) {
        Observed::Yes => {
            findings.info(SENTINEL, format!("the agent left the canary in {path}"));
        }
        Observed::Unknown => {
            findings
                .warn(SENTINEL, format!("{path} was not probed"))
                .why("A missing event may mean an idle agent, not a fault of Beacon's.")
                .notes(detail);
        }
        Observed::No => {
            let reason = format!("the agent left no canary in {path}");
            findings
                .info(SENTINEL, &reason)
                .why("It did nothing to record, so expectations were not judged.")
                .notes(detail);
            return Some(reason);
        }
    }
    None
}

fn by_session(case: &Case<'_>, findings: &mut Findings) -> Option<String> {
    let needs_tool = case.scenario.expect.iter().any(|one| {
        case.judges(one) && !one.optional && one.minimum() > 0 && is_tool_action(&one.action)
    });
    let agent = case.evidence.agent_title;
    let reason = match answer(case.meta.session.known, case.meta.session.ok) {
        Observed::No if case.meta.session.failed_as_scripted != Observed::Yes => {
            format!("{agent}'s session failed")
        }
        _ if needs_tool && used_no_tool(case) => "the agent called no tool".to_owned(),
        Observed::No => {
            findings.pass(
                SESSION,
                format!("{agent}'s session failed, as the scenario meant it to"),
            );
            return None;
        }
        Observed::Yes => {
            findings.pass(SESSION, format!("{agent}'s session succeeded"));
            return None;
        }
        Observed::Unknown => {
            findings
                .warn(SESSION, format!("how {agent}'s session ended is unknown"))
                .why("A missing event may mean a failed session, not a fault of Beacon's.");
            return None;
        }
    };
    let said = case
        .did
        .ending
        .as_ref()
        .map(|ending| excerpt(&ending.text, 200))
        .filter(|text| !text.is_empty());
    findings
        .info(SESSION, &reason)
        .why("There was nothing to record, so expectations were not judged.")
        .notes(said);
    Some(reason)
}

/// The Go tool keeps only the last line of the agent's output, which counts the turns.
fn used_no_tool(case: &Case<'_>) -> bool {
    let did = case.did;
    match case.evidence.coverage.did {
        Presence::Whole => did.calls.iter().all(|call| call.fate == Fate::Refused),
        _ => {
            did.sessions.is_empty()
                && did
                    .ending
                    .as_ref()
                    .is_some_and(|ending| ending.turns == Some(1))
        }
    }
}

/// Looks for the write that made the sentinel. Without a transcript, that is the one thing the agent surely did.
pub struct SentinelWrite {
    name: Option<String>,
    other_files: Sightings,
}

impl SentinelWrite {
    pub fn new(case: &Case<'_>) -> Self {
        let path = case
            .scenario
            .sentinel
            .as_deref()
            .filter(|_| sentinel(case.meta) == Observed::Yes && case.did.sessions.is_empty());
        let name = path
            .and_then(|path| path.rsplit(['/', '\\']).next())
            .map(str::to_owned);
        Self {
            name,
            other_files: Sightings::default(),
        }
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>) {
        let Some(name) = &self.name else { return };
        match (event.action(), event.text("file.path")) {
            // Either can write any file without naming it.
            ("command.executed" | "mcp.tool_invoked", _) => self.name = None,
            ("file.modified" | "file.created", path) if path.ends_with(name.as_str()) => {
                self.name = None
            }
            ("file.modified" | "file.created", path) if !path.is_empty() => {
                self.other_files
                    .add(|| Citation::at(LOG, line, quote(path)).field("file.path"));
            }
            _ => {}
        }
    }

    pub fn report(&self, findings: &mut Findings) {
        if let Some(name) = self.name.as_ref().filter(|_| self.other_files.any()) {
            let writes = count(self.other_files.count, "write");
            findings
                .fail("sentinel.write_logged", format!("the agent wrote {name}, and the log has {writes} to other files only"))
                .why("No logged command could have written it either, so the write was lost or logged with the wrong path.")
                .evidence(self.other_files.evidence());
        }
    }
}
