//! How Beacon's hooks behaved: whether each call ended, ended well and left the agent alone, and how long it took.

use std::collections::BTreeMap;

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
use crate::store::HOOKS;

pub const TIME_CHECK: &str = "hook.time";

/// `source` is what the call was to log.
pub fn check(
    case: &JudgeContext<'_>,
    call: &ParsedHookCall,
    source: EventSource<'_>,
    ledger: &mut ComparisonLedger<'_>,
) {
    let run = &call.run;
    let printed = |what: String| match excerpt(&run.stderr, 160) {
        said if said.is_empty() => what,
        said => format!("{what}: {said}"),
    };
    let crash = run
        .code
        .filter(|code| *code != 0 && !run.hung)
        .map(|code| printed(format!("exit {code}")));
    let hang = match run.ms {
        Some(ms) if run.hung => Some(format!("no end within {:.0} s", ms / 1e3)),
        None if !may_be_cut_off(&source) && !case.was_killed() => {
            Some("no end before the agent gave up on it".to_owned())
        }
        _ => None,
    };
    let block = call
        .payload
        .effect_on_agent
        .map(|effect| format!("it {effect}"));
    for (rule, fault) in [
        (JudgeRule::Crash, crash),
        (JudgeRule::Hang, hang),
        (JudgeRule::Block, block),
    ] {
        let place = Some(RunFileLine {
            file: HOOKS,
            line: call.line,
        });
        let comparison = RuleComparison {
            place,
            sent: Some(call.key_field()),
            logged: fault.as_deref(),
            ..RuleComparison::for_source(rule, source)
        };
        ledger.record(fault.is_none(), comparison);
    }
}

/// An agent need not wait for a hook once the user has answered its question, or has interrupted.
pub fn may_be_cut_off(source: &EventSource<'_>) -> bool {
    source.call.is_some_and(|call| {
        call.outcome == CallOutcome::Interrupted
            || (source.kind == ReportedEventKind::HookPermission && call.user_answer.is_some())
    })
}

/// Says how much time the hooks add to a tool call, and to the whole session.
pub fn report_hook_time(calls: &[ParsedHookCall], findings: &mut FindingCollector) {
    let ms = |run: &HookRun| run.ms.unwrap_or_default();
    let mut by_tool_call: BTreeMap<&str, f64> = BTreeMap::new();
    for call in calls {
        call.payload
            .call_id
            .iter()
            .for_each(|id| *by_tool_call.entry(id).or_default() += ms(&call.run));
    }
    let mut added: Vec<f64> = by_tool_call.into_values().collect();
    added.sort_by(f64::total_cmp);
    let in_all = format!(
        "{} took {:.0} ms",
        pluralize(calls.len(), "hook call"),
        calls.iter().map(|call| ms(&call.run)).sum::<f64>()
    );
    let summary = match added.get(added.len() / 2).zip(added.last()) {
        Some((median, most)) => {
            format!(
                "hooks add {median:.0} ms to a call (the median; at most {most:.0} ms); {in_all}"
            )
        }
        None if calls.is_empty() => return,
        None => in_all,
    };
    findings.info(TIME_CHECK, summary);
}
