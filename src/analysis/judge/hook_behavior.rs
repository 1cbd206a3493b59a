//! Checks that Beacon's hooks did not disturb the agent, and reports how much time they took.
//!
//! A hook is a program of Beacon's that the agent calls around each step. Each call must exit 0,
//! end in time, and neither block nor change what the agent does, unless a mapping says that this is
//! intended.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::RuleComparison;
use super::context::JudgeContext;
use super::event_source::EventSource;
use super::ledger::ComparisonLedger;
use super::ledger::findings::FindingCollector;
use crate::base::text::{excerpt, pluralize};
use crate::format::record::did::RunFileLine;
use crate::format::record::hook::{HookRun, ParsedHookCall};
use crate::format::record::{CallOutcome, ReportedEventKind};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::BeaconBehaviour;
use crate::store::HOOKS;

/// The name of the INFO finding that says how much time the hooks took.
pub const HOOK_TIME_CHECK: &str = "hook.time";

/// The effect of a hook that only adds to what the model reads.
const STEERING_EFFECT: &str = "put words before the model";

/// Checks one hook call for a crash, a hang and an effect on the agent, and records the three
/// results in the `ledger`, from which the verdict is built. `source` is the step that the call
/// should have logged.
pub fn check(
    context: &JudgeContext<'_>,
    call: &ParsedHookCall,
    source: EventSource<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let place = RunFileLine {
        file: HOOKS,
        line: call.line,
    };
    // `sent` identifies the hook's input, and `logged` holds the fault, if there is one.
    let comparison = RuleComparison {
        place: Some(place),
        sent: Some(call.key_field()),
        ..RuleComparison::for_source(JudgeRule::Block, source)
    };
    for (rule, fault) in [
        (JudgeRule::Crash, describe_crash(&call.run)),
        (JudgeRule::Hang, describe_hang(context, &call.run, &source)),
    ] {
        let logged = fault.as_deref();
        ledger.record(
            fault.is_none(),
            RuleComparison {
                rule,
                logged,
                ..comparison
            },
        );
    }

    let effect = call.payload.effect_on_agent;
    let description = effect.map(|effect| format!("it {effect}"));
    let comparison = RuleComparison {
        logged: description.as_deref(),
        ..comparison
    };
    let effects: BTreeSet<String> = effect.map(str::to_owned).into_iter().collect();
    if effect.is_none_or(|effect| effect == STEERING_EFFECT) {
        ledger.check_behaviour(BeaconBehaviour::HookEffect, &effects, comparison);
    } else {
        // A hook that blocks or changes a call is too dangerous to pass on any build by default.
        ledger.require_declared_behaviour(BeaconBehaviour::HookEffect, &effects, comparison);
    }
}

/// Describes how a hook call crashed. Returns `None` if it exited 0, did not exit, or was killed
/// for hanging.
fn describe_crash(run: &HookRun) -> Option<String> {
    let code = run.code?;
    if code == 0 || run.hung {
        return None;
    }

    let stderr = excerpt(&run.stderr, 160);
    if stderr.is_empty() {
        Some(format!("exit {code}"))
    } else {
        Some(format!("exit {code}: {stderr}"))
    }
}

/// Describes how a hook call hung. Returns `None` if it ended in time, or was stopped for a reason
/// that is not Beacon's fault.
fn describe_hang(
    context: &JudgeContext<'_>,
    run: &HookRun,
    source: &EventSource<'_>,
) -> Option<String> {
    match run.ms {
        Some(milliseconds) if run.hung => {
            Some(format!("no end within {:.0} s", milliseconds / 1e3))
        }
        // A call has no duration if the agent killed it.
        None if !may_be_cut_off(source) && !context.was_killed() => {
            Some("no end before the agent gave up on it".to_owned())
        }
        _ => None,
    }
}

/// Whether the agent may kill this step's hook through no fault of Beacon's. An agent need not wait
/// for a hook once the user has answered its permission question, or has interrupted the tool call.
pub fn may_be_cut_off(source: &EventSource<'_>) -> bool {
    let Some(call) = source.call else {
        return false;
    };
    let is_answered_question =
        source.kind == ReportedEventKind::HookPermission && call.user_answer.is_some();
    call.outcome == CallOutcome::Interrupted || is_answered_question
}

/// Reports how much time the hooks added to each tool call, and to the whole session. A hook call
/// that the agent killed has no duration, and counts as 0 ms.
pub fn report_hook_time(calls: &[ParsedHookCall], findings: &mut FindingCollector) {
    if calls.is_empty() {
        return;
    }
    let duration_ms = |call: &ParsedHookCall| call.run.ms.unwrap_or_default();

    let mut ms_by_tool_call: BTreeMap<&str, f64> = BTreeMap::new();
    for call in calls {
        if let Some(tool_call_id) = &call.payload.call_id {
            *ms_by_tool_call.entry(tool_call_id).or_default() += duration_ms(call);
        }
    }
    let mut sorted_ms: Vec<f64> = ms_by_tool_call.into_values().collect();
    sorted_ms.sort_by(f64::total_cmp);

    let total_ms: f64 = calls.iter().map(duration_ms).sum();
    let hook_calls = pluralize(calls.len(), "hook call");
    let total = format!("{hook_calls} took {total_ms:.0} ms");
    let summary = match sorted_ms.last() {
        Some(longest) => {
            let median = sorted_ms[sorted_ms.len() / 2];
            format!(
                "Beacon's hooks add {median:.0} ms to a tool call (median; longest {longest:.0} \
                 ms); {total}"
            )
        }
        None => total,
    };
    findings.info(HOOK_TIME_CHECK, summary);
}
