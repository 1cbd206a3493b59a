//! Decides whether the agent did enough in a run for Beacon to be judged on it.
//!
//! If the agent did nothing, an event that is missing from the log is not Beacon's fault, and the
//! run is INCONCLUSIVE. The best proof that the agent acted is the *sentinel*: a file in which the
//! scenario tells the agent to write the run's random marker word, the *canary*.

use super::context::JudgeContext;
use super::ledger::findings::FindingCollector;
use crate::base::text::excerpt;
use crate::format::record::{CallOutcome, EvidenceStatus};
use crate::format::scenario::mapping::ActionMeaning;
use crate::store::meta::{ObservedFlag, RunMeta};

const SENTINEL_CHECK: &str = "sentinel.agent_acted";
const SESSION_CHECK: &str = "session.agent_succeeded";

/// Reports on how the agent's session went. Returns the reason why the run is inconclusive, or
/// `None` if Beacon can be judged on it. A failure of the model takes precedence as the reason,
/// followed by a timeout, an idle agent, and a scripted user action that never took place.
pub fn check_inconclusive(
    context: &JudgeContext<'_>,
    findings: &mut FindingCollector,
) -> Option<String> {
    let session = &context.meta.session;
    report_spending(context, findings);

    if let Some(failure) = &session.model_failure {
        findings
            .info("session.model", failure)
            .set_why("Another attempt may succeed; see `--retry-inconclusive`.");
        return Some(failure.clone());
    }

    let inactivity_reason = match &context.scenario.sentinel {
        Some(path) => check_sentinel(context.meta, path, findings),
        None => check_session_result(context, findings),
    };

    if session.timed_out == ObservedFlag::Yes {
        let reason = "the session did not end within its timeout";
        findings.info("session.timed_out", reason).set_why(
            "The agent was killed, so it may not have sent all that it did. Raise \
                `timeout_seconds` if it needs longer.",
        );
        return Some(reason.to_owned());
    }

    // A scenario can script actions of the user, such as answering a permission question.
    // `unplayed` lists those for which the session gave no opportunity.
    if let Some((first_unplayed, other_unplayed)) = session.unplayed.split_first() {
        findings
            .info("session.unplayed", first_unplayed)
            .set_why(
                "The session did not follow the scenario's script, so its expectations were not \
                checked.",
            )
            .add_notes(other_unplayed);
    }

    let reason = inactivity_reason.or_else(|| session.unplayed.first().cloned())?;
    if was_budget_spent(context) {
        Some(format!("the run's `budget_usd` was used up, and {reason}"))
    } else {
        Some(reason)
    }
}

/// Returns whether the sentinel file held the canary, or `Unknown` if the runner (which carried out
/// the run) did not look.
pub fn sentinel_presence(meta: &RunMeta) -> ObservedFlag {
    result_if_observed(meta.session.sentinel_probed, meta.session.sentinel_present)
}

/// Returns `result` if the observation is known to have been made, and otherwise `Unknown`.
fn result_if_observed(was_observed: ObservedFlag, result: ObservedFlag) -> ObservedFlag {
    if was_observed == ObservedFlag::Yes {
        result
    } else {
        ObservedFlag::Unknown
    }
}

/// Whether the runner or the agent says that the session reached its spending limit.
fn was_budget_spent(context: &JudgeContext<'_>) -> bool {
    let final_report = context.did.final_report.as_ref();
    context.meta.session.budget_spent == ObservedFlag::Yes
        || final_report.is_some_and(|report| report.is_budget_exhausted)
}

/// Reports a spent budget, and a cost that could only be estimated.
fn report_spending(context: &JudgeContext<'_>, findings: &mut FindingCollector) {
    if was_budget_spent(context) {
        let summary = "the session was stopped because its spending limit was used up";
        findings
            .info("session.budget", summary)
            .set_why("Raise `budget_usd` to let it finish.");
    }

    if let Some(model) = &context.meta.session.unpriced_model {
        let model = excerpt(model, 60);
        let summary = format!("the cost is estimated: the price of {model} is not known");
        findings.warn("session.cost", summary).set_why(
            "The estimate is deliberately high, so that the session stops before it overspends.",
        );
    }
}

/// Reports whether the agent wrote the sentinel file at `path`. Returns a reason for an
/// inconclusive run if it is known that the agent did not.
fn check_sentinel(meta: &RunMeta, path: &str, findings: &mut FindingCollector) -> Option<String> {
    let probe_detail = meta.session.sentinel_detail.as_deref();
    let note = probe_detail.map(|detail| excerpt(detail, 200));

    match sentinel_presence(meta) {
        ObservedFlag::Yes => {
            let summary =
                format!("the agent wrote this run's marker to {path}, which proves that it acted");
            findings.info(SENTINEL_CHECK, summary);
            None
        }
        ObservedFlag::Unknown => {
            findings
                .warn(
                    SENTINEL_CHECK,
                    format!("{path} was not read, so it is not known whether the agent acted"),
                )
                .set_why(
                    "If an event is missing, the agent may have done nothing, and Beacon may not \
                    be at fault.",
                )
                .add_notes(note);
            None
        }
        ObservedFlag::No => {
            let reason = format!("the agent did not write this run's marker to {path}");
            findings
                .info(SENTINEL_CHECK, &reason)
                .set_why(
                    "The agent did not do the task, so the scenario's expectations were not \
                    checked.",
                )
                .add_notes(note);
            Some(reason)
        }
    }
}

/// Reports how the session ended, for a scenario that has no sentinel. Returns a reason for an
/// inconclusive run if the session failed unexpectedly, or called no tool although it had to.
fn check_session_result(
    context: &JudgeContext<'_>,
    findings: &mut FindingCollector,
) -> Option<String> {
    let session = &context.meta.session;
    let agent = context.evidence.agent_display_name;
    // `known` says whether the session's result could be read, and `ok` whether it was a success.
    let succeeded = result_if_observed(session.known, session.ok);
    let failed_unexpectedly =
        succeeded == ObservedFlag::No && session.failed_as_scripted != ObservedFlag::Yes;

    let reason = if failed_unexpectedly {
        format!("{agent}'s session failed")
    } else if requires_tool_call(context) && has_called_no_tool(context) {
        "the agent called no tool".to_owned()
    } else {
        report_usable_session(succeeded, agent, findings);
        return None;
    };

    let final_report = context.did.final_report.as_ref();
    let final_message = final_report
        .map(|report| excerpt(&report.text, 200))
        .filter(|text| !text.is_empty());
    findings
        .info(SESSION_CHECK, &reason)
        .set_why("Beacon had nothing to log, so the scenario's expectations were not checked.")
        .add_notes(final_message);
    Some(reason)
}

/// Reports the end of a session that Beacon can be judged on. If such a session failed, the
/// scenario meant it to.
fn report_usable_session(succeeded: ObservedFlag, agent: &str, findings: &mut FindingCollector) {
    match succeeded {
        ObservedFlag::Yes => findings.pass(SESSION_CHECK, format!("{agent}'s session succeeded")),
        ObservedFlag::No => {
            let summary = format!("{agent}'s session failed, as the scenario intends");
            findings.pass(SESSION_CHECK, summary);
        }
        ObservedFlag::Unknown => {
            let summary = format!("it is not known whether {agent}'s session succeeded");
            findings.warn(SESSION_CHECK, summary).set_why(
                "If an event is missing, the session may have failed, and Beacon may not be \
                    at fault.",
            );
        }
    }
}

/// Whether some expectation (an event that the scenario requires in the log) can be met only if the
/// agent calls a tool.
fn requires_tool_call(context: &JudgeContext<'_>) -> bool {
    context.scenario.expect.iter().any(|expectation| {
        context.is_applicable(expectation)
            && !expectation.optional
            && expectation.min_matches() > 0
            && context
                .mappings
                .surely_means(&expectation.action, ActionMeaning::needs_tool_call)
    })
}

/// Whether the evidence shows that the agent called no tool. Refused calls are ignored.
fn has_called_no_tool(context: &JudgeContext<'_>) -> bool {
    let did = context.did;
    // `coverage.did` says whether the transcript (the steps that the agent printed) is intact.
    if matches!(context.evidence.coverage.did, EvidenceStatus::Complete) {
        return did
            .calls
            .iter()
            .all(|call| call.outcome == CallOutcome::Refused);
    }

    // A run with no transcript at all has no sessions, and only its turn count is known. A tool
    // call needs a second turn.
    let final_report = did.final_report.as_ref();
    did.sessions.is_empty() && final_report.is_some_and(|report| report.turn_count == Some(1))
}
