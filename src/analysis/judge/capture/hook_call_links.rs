//! Links each recorded call of one of Beacon's hooks to the step that the agent made it for, such
//! as the start of a tool call. The step's event must then have a time at which that hook was
//! running.
//!
//! A step's *window* is the period in which its event's time must lie. Until the step has a hook
//! call, the window is only an estimate from `hook_steps`.

use std::collections::{BTreeSet, HashMap};

use super::expected_step::ExpectedHookStep;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::analysis::judge::hook_behavior::may_be_cut_off;
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::{ReportedEventKind, ToolUse};

/// Links the hook calls to the steps, and sorts the steps by when their hook calls started. A hook
/// that was called must log, so a hook call that belongs to no step gets a new one.
///
/// Returns the hook calls that got a new step, by their line numbers in `hooks.jsonl`.
pub fn link_calls_to_steps<'a>(
    context: &'a JudgeContext<'a>,
    steps: &mut Vec<ExpectedHookStep<'a>>,
) -> BTreeSet<usize> {
    let mut unplanned_lines = BTreeSet::new();
    for hook_call in context.evidence.hook_calls.iter() {
        // Nothing says what a hook of an unknown kind should log.
        let Some(kind) = hook_call.payload.kind else {
            continue;
        };
        match find_step(steps, hook_call, kind) {
            Some(index) => attach_call(&mut steps[index], hook_call),
            None => {
                let source = unplanned_source(context, hook_call, kind);
                let mut step = ExpectedHookStep::unordered(source, true);
                attach_call(&mut step, hook_call);
                steps.push(step);
                unplanned_lines.insert(hook_call.line);
            }
        }
    }

    // `matching` gives an event to the earliest step that it fits. With this order, identical hook
    // calls get their events in the order in which they ran.
    steps.sort_by_key(|step| step.source.hook_call.map(|call| call.run.started));
    merge_overlapping_windows(steps);
    unplanned_lines
}

/// How well a hook call fits a step that it could belong to. The better fit sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum HookCallFit {
    /// The hook call has the step's id, or its command, path, prompt or type of subagent.
    Exact,
    /// The hook call differs from the step in one of those details, but may still be for it.
    Approximate,
}

impl HookCallFit {
    fn exact_if(is_exact: bool) -> Self {
        if is_exact {
            Self::Exact
        } else {
            Self::Approximate
        }
    }
}

/// Returns the index of the step that the hook call fits best. Only steps of this kind that have no
/// hook call yet are considered. A tie goes to a required step, and then to the earliest.
fn find_step(
    steps: &[ExpectedHookStep<'_>],
    hook_call: &ParsedHookCall,
    kind: ReportedEventKind,
) -> Option<usize> {
    let candidates = steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.source.kind == kind && step.source.hook_call.is_none())
        .filter_map(|(index, step)| Some((index, rate_fit(hook_call, &step.source)?)));
    let (index, _) = candidates.min_by_key(|&(index, fit)| (fit, !steps[index].is_required))?;
    Some(index)
}

/// Returns how well a hook call fits a step of its kind, or `None` if it is surely another step's.
/// The id of a turn or of a tool call decides if there is one. Otherwise the session must be the
/// same, and the prompt, the type of subagent or the tool is compared.
fn rate_fit(hook_call: &ParsedHookCall, step: &EventSource<'_>) -> Option<HookCallFit> {
    let payload = &hook_call.payload;
    if let Some(turn) = step.turn {
        let (turn_id, _) = payload.turn.as_ref()?;
        return (turn.id == *turn_id).then_some(HookCallFit::Exact);
    }
    if let Some(call) = step.call
        && payload.call_id.as_ref() == Some(&call.id)
    {
        return Some(HookCallFit::Exact);
    }
    if payload.session.as_deref() != step.session {
        return None;
    }

    let Some((tool, _)) = step.call_as_done() else {
        let prompt = step.prompt.and_then(|(_, prompt)| prompt.text.as_deref());
        let has_same_prompt = prompt.map(str::trim) == payload.prompt.as_deref().map(str::trim);
        return Some(HookCallFit::exact_if(has_same_prompt));
    };
    if matches!(
        step.kind,
        ReportedEventKind::HookSubagentStart | ReportedEventKind::HookSubagentStop
    ) {
        let subagent_type = payload.subagent.as_ref().map(|(_, kind)| kind);
        let has_same_type = tool.subagent_type.as_ref() == subagent_type;
        return Some(HookCallFit::exact_if(has_same_type));
    }
    if payload.call_id.is_some() {
        // The id is that of another tool call.
        return None;
    }
    rate_tool_fit(hook_call.tool()?, tool)
}

/// Compares the tool that a hook was given with the one that the agent used in a tool call. Returns
/// `None` if they are different tools.
fn rate_tool_fit(given: &ToolUse, used: &ToolUse) -> Option<HookCallFit> {
    if given.name != used.name && used.hook_alias != Some(&given.name) {
        return None;
    }
    let given_path = given.path.as_ref();
    let has_same_target =
        given.command == used.command && given_path.is_none_or(|path| used.matches_path(path));
    Some(HookCallFit::exact_if(has_same_target))
}

/// Returns the source for a hook call that belongs to no step.
fn unplanned_source<'a>(
    context: &'a JudgeContext<'a>,
    hook_call: &'a ParsedHookCall,
    kind: ReportedEventKind,
) -> EventSource<'a> {
    let call_id = hook_call.payload.call_id.as_ref();
    let call_index = call_id.and_then(|id| context.did.call_index(id));
    EventSource {
        call: call_index.map(|index| &context.did.calls[index]),
        session: hook_call.payload.session.as_deref(),
        ..EventSource::from_kind(kind)
    }
}

/// Gives a step its hook call, whose times replace the step's estimated window and position.
///
/// The step becomes required, unless the hook has no exit code and the agent had a reason not to
/// wait for it, such as an interrupt.
fn attach_call<'a>(step: &mut ExpectedHookStep<'a>, hook_call: &'a ParsedHookCall) {
    let run = &hook_call.run;
    // A hook that was cut off has no end time, and may have logged until the step's window ended.
    let estimated_end = step.source.window.map(|window| window.to);
    step.source.window = run.end_time().or(estimated_end).map(|end| TimeWindow {
        from: run.started,
        to: end.max(run.started),
    });
    step.is_required = run.code.is_some() || !may_be_cut_off(&step.source);
    step.source.hook_call = Some(hook_call);
    step.order_in_session = None;
}

/// Hook calls that look identical and ran at overlapping times.
struct OverlappingHookCalls {
    /// The period from the start of the first call to the end of the last.
    window: TimeWindow,
    step_indexes: Vec<usize>,
}

/// Gives identical hook calls that overlap one shared window. Nothing tells their events apart, so
/// each event may have the time of any of the calls. `steps` must be sorted by their calls' starts.
fn merge_overlapping_windows(steps: &mut [ExpectedHookStep<'_>]) {
    let mut groups: Vec<OverlappingHookCalls> = Vec::new();
    let mut latest_group_by_key: HashMap<(ReportedEventKind, &str), usize> = HashMap::new();
    for (step_index, step) in steps.iter().enumerate() {
        let Some((hook_call, window)) = step.source.hook_call.zip(step.source.window) else {
            continue;
        };
        let key = (step.source.kind, hook_call.key_field());
        if let Some(&group_index) = latest_group_by_key.get(&key)
            && window.from <= groups[group_index].window.to
        {
            let group = &mut groups[group_index];
            group.window.to = group.window.to.max(window.to);
            group.step_indexes.push(step_index);
        } else {
            latest_group_by_key.insert(key, groups.len());
            groups.push(OverlappingHookCalls {
                window,
                step_indexes: vec![step_index],
            });
        }
    }

    for group in groups {
        for step_index in group.step_indexes {
            steps[step_index].source.window = Some(group.window);
        }
    }
}
