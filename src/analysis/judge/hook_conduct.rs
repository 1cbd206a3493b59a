//! How Beacon's hooks behaved: whether each call ended, ended well and left the agent alone, and how long it took.

use std::collections::BTreeMap;

use super::case::Case;
use super::comparison::Comparison;
use super::findings::Findings;
use super::ledger::Ledger;
use super::source::Source;
use crate::base::text::{count, excerpt};
use crate::format::record::did::Place;
use crate::format::record::hook::{HookCall, HookRun};
use crate::format::record::{Fate, Kind};
use crate::format::scenario::Rule;
use crate::store::HOOKS;

pub const TIME_CHECK: &str = "hook.time";

/// `source` is what the call was to log.
pub fn check(case: &Case<'_>, call: &HookCall, source: Source<'_>, ledger: &mut Ledger<'_>) {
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
        .meaning
        .interference
        .map(|effect| format!("it {effect}"));
    for (rule, fault) in [
        (Rule::Crash, crash),
        (Rule::Hang, hang),
        (Rule::Block, block),
    ] {
        let place = Some(Place {
            file: HOOKS,
            line: call.line,
        });
        let comparison = Comparison {
            place,
            sent: Some(call.detail()),
            logged: fault.as_deref(),
            ..Comparison::of(rule, source)
        };
        ledger.record(fault.is_none(), comparison);
    }
}

/// An agent need not wait for a hook once the user has answered its question, or has interrupted.
pub fn may_be_cut_off(source: &Source<'_>) -> bool {
    source.call.is_some_and(|call| {
        call.fate == Fate::Interrupted
            || (source.kind == Kind::HookPermission && call.consent.is_some())
    })
}

/// Says how much time the hooks add to a tool call, and to the whole session.
pub fn report_time(calls: &[HookCall], findings: &mut Findings) {
    let ms = |run: &HookRun| run.ms.unwrap_or_default();
    let mut by_tool_call: BTreeMap<&str, f64> = BTreeMap::new();
    for call in calls {
        call.meaning
            .call_id
            .iter()
            .for_each(|id| *by_tool_call.entry(id).or_default() += ms(&call.run));
    }
    let mut added: Vec<f64> = by_tool_call.into_values().collect();
    added.sort_by(f64::total_cmp);
    let in_all = format!(
        "{} took {:.0} ms",
        count(calls.len(), "hook call"),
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
