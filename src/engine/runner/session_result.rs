//! Decides whether an agent's session went well enough for Beacon to be judged by it.
//!
//! A session that the model or the agent broke off says nothing about Beacon, unless the scenario
//! asked for that. Such a run is an error, or is inconclusive if another attempt may succeed.

use super::run::ActiveRun;
use crate::base::error::{Result, UserError};
use crate::base::text::excerpt;
use crate::format::record::UsageMeasure;
use crate::format::record::agent_output::AgentFinalReport;
use crate::guest::model::api_errors::{is_transient_failure, permanent_api_error};
use crate::guest::model::live_gateway::GatewayStopReason;
use crate::store::meta::{ObservedFlag, RunMeta};

/// The length to which the agent's output is shortened in an error message.
const MAX_EXCERPT_LENGTH: usize = 300;

/// Records in `meta` whether the session succeeded and what it cost. `report` is the agent's final
/// report on the last prompt, if it printed one.
///
/// Returns an error if the session was broken off, unless the scenario planned that, the session
/// ran out of time or money, or another attempt may succeed.
pub fn record_session_result(
    run: &ActiveRun,
    report: Option<&AgentFinalReport>,
    stderr: &str,
    meta: &mut RunMeta,
) -> Result<()> {
    let gateway = run.gateway.as_ref();
    let stop_reason = gateway.and_then(|gateway| gateway.stop_reason());
    let is_budget_spent = matches!(stop_reason, Some(GatewayStopReason::BudgetSpent))
        || report.is_some_and(|report| report.is_budget_exhausted);
    let was_cut_short = is_budget_spent || meta.session.timed_out == ObservedFlag::Yes;
    let failed_as_scripted =
        !was_cut_short && report.is_some_and(|report| run.is_planned_failure(report));
    let succeeded = if was_cut_short {
        Some(false)
    } else {
        let failed = report.and_then(|report| report.failed);
        failed.map(|failed| !failed)
    };

    // `known` says whether we can tell how the session ended, and `ok` whether it succeeded.
    meta.session.known = succeeded.is_some().into();
    meta.session.ok = succeeded.into();
    meta.session.budget_spent = is_budget_spent.into();
    meta.session.failed_as_scripted = if failed_as_scripted {
        ObservedFlag::Yes
    } else {
        ObservedFlag::Unknown
    };
    if run.environment().model.is_live() {
        meta.session.cost_usd = report.and_then(|report| report.usage.get(UsageMeasure::Cost));
    }

    if let Some(GatewayStopReason::Failed(error)) = stop_reason {
        return Err(error);
    }
    if was_cut_short || failed_as_scripted {
        return Ok(());
    }
    match report {
        Some(report) => check_for_api_error(run, report, meta),
        None => Err(missing_report_error(run, stderr)),
    }
}

/// Returns an error if the agent reports that the model's API failed. A transient failure of the
/// live model is recorded in `meta` instead, which makes the run inconclusive.
fn check_for_api_error(
    run: &ActiveRun,
    report: &AgentFinalReport,
    meta: &mut RunMeta,
) -> Result<()> {
    let Some(http_status) = report.api_error else {
        return Ok(());
    };
    // An unknown status becomes 0, which matches no permanent error.
    if let Some(error) = permanent_api_error(http_status.unwrap_or_default(), &report.text) {
        return Err(error);
    }

    let detail = masked_excerpt(run, &report.text);
    let message = format!("the model's API failed: {detail}");
    if run.environment().model.is_live() && is_transient_failure(http_status) {
        meta.session.model_failure = Some(message);
        return Ok(());
    }
    Err(UserError::new(message).with_fix("see the run's transcript.jsonl"))
}

/// Returns the error for an agent that ended without printing a final report.
fn missing_report_error(run: &ActiveRun, stderr: &str) -> UserError {
    let detail = if stderr.is_empty() {
        "it printed nothing".to_owned()
    } else {
        masked_excerpt(run, stderr)
    };
    let agent = run.agent().display_name();
    UserError::new(format!("{agent} ended without a result: {detail}"))
        .with_fix("try another version of the agent, or inspect the guest with --keep-sandbox")
}

/// Masks the real API key in `text`, and then shortens it.
fn masked_excerpt(run: &ActiveRun, text: &str) -> String {
    excerpt(&run.key_finder.mask_text(text), MAX_EXCERPT_LENGTH)
}
