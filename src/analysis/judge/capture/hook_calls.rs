//! Which step each recorded call of a hook was made for, and whether the agent gave it what it did.

use std::collections::{BTreeSet, HashMap};

use super::expected_step::ExpectedHookStep;
use crate::analysis::judge::comparison::{ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, TimeWindow};
use crate::analysis::judge::hook_behavior::may_be_cut_off;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::text_comparison::is_sent_in_full;
use crate::format::record::did::RunFileLine;
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::record::usage::format_amount;
use crate::format::record::{CallOutcome, EvidenceHop, ReportedEventKind, UsageMeasure};
use crate::format::scenario::JudgeRule;
use crate::store::HOOKS;

/// Gives each step its call, and adds a step for each call that has none. A hook that was called must log.
///
/// Returns the lines of the calls that had no step.
pub fn link_calls_to_steps<'a>(
    case: &'a JudgeContext<'a>,
    steps: &mut Vec<ExpectedHookStep<'a>>,
) -> BTreeSet<usize> {
    let mut unplanned_lines = BTreeSet::new();
    for call in case.evidence.hook_calls.iter() {
        let Some(kind) = call.payload.kind else {
            continue;
        };
        let is_open = |step: &ExpectedHookStep<'a>| {
            step.source.kind == kind && step.source.hook_call.is_none()
        };
        let fitting = steps.iter().enumerate().filter(|(_, step)| is_open(step));
        let fitting = fitting
            .filter_map(|(index, step)| Some((misfit(call, &step.source)?, !step.required, index)));
        let index = fitting.min().map_or(steps.len(), |(.., index)| index);
        if index == steps.len() {
            steps.push(ExpectedHookStep {
                source: unplanned(case, call, kind),
                required: true,
                order_in_session: None,
            });
            unplanned_lines.insert(call.line);
        }
        let step = &mut steps[index];
        // One that was cut off may have logged at any time until then.
        let until = call
            .run
            .end_time()
            .or(step.source.window.map(|window| window.to));
        step.source.window = until.map(|to| TimeWindow {
            from: call.run.started,
            to: to.max(call.run.started),
        });
        step.required = call.run.code.is_some() || !may_be_cut_off(&step.source);
        (step.source.hook_call, step.order_in_session) = (Some(call), None);
    }
    // Of calls that look alike, the first event then goes to the first call.
    steps.sort_by_key(|step| step.source.hook_call.map(|call| call.run.started));
    share_windows(steps);
    unplanned_lines
}

/// Nothing tells apart the events of calls that look alike and ran at once, so each may have the time of any of them.
fn share_windows(steps: &mut [ExpectedHookStep<'_>]) {
    let mut crowds: Vec<(TimeWindow, Vec<usize>)> = Vec::new();
    let mut latest_crowd: HashMap<(ReportedEventKind, &str), usize> = HashMap::new();
    for (index, ExpectedHookStep { source, .. }) in steps.iter().enumerate() {
        let Some((call, window)) = source.hook_call.zip(source.window) else {
            continue;
        };
        let crowd = latest_crowd
            .entry((source.kind, call.key_field()))
            .or_insert(usize::MAX);
        match crowds
            .get_mut(*crowd)
            .filter(|(shared, _)| window.from <= shared.to)
        {
            Some((shared, members)) => {
                shared.to = shared.to.max(window.to);
                members.push(index);
            }
            None => {
                *crowd = crowds.len();
                crowds.push((window, vec![index]));
            }
        }
    }
    for (shared, members) in crowds {
        members
            .into_iter()
            .for_each(|index| steps[index].source.window = Some(shared));
    }
}

/// How badly a call fits a step of its kind; `None` if it is surely another's.
fn misfit(call: &ParsedHookCall, step: &EventSource<'_>) -> Option<u8> {
    let meaning = &call.payload;
    match (&meaning.call_id, step.call_as_done()) {
        _ if step.turn.is_some() => (step.turn?.id == meaning.turn.as_ref()?.0).then_some(0),
        (Some(id), Some(_)) if step.call.is_some_and(|call| call.id == *id) => Some(0),
        _ if meaning.session.as_deref() != step.session => None,
        (_, Some((tool, _)))
            if matches!(
                step.kind,
                ReportedEventKind::HookSubagentStart | ReportedEventKind::HookSubagentStop
            ) =>
        {
            Some(u8::from(
                tool.subagent_type.as_ref() != meaning.subagent.as_ref().map(|(_, role)| role),
            ))
        }
        (Some(_), Some(_)) => None,
        (None, Some((tool, _))) => {
            let shown = call
                .tool()
                .filter(|shown| shown.name == tool.name || tool.hook_alias == Some(&shown.name))?;
            Some(u8::from(
                shown.command != tool.command
                    || shown
                        .path
                        .as_ref()
                        .is_some_and(|path| !tool.matches_path(path)),
            ))
        }
        (_, None) => {
            let given = step.prompt.and_then(|(_, prompt)| prompt.text.as_deref());
            Some(u8::from(
                given.map(str::trim) != meaning.prompt.as_deref().map(str::trim),
            ))
        }
    }
}

fn unplanned<'a>(
    case: &'a JudgeContext<'a>,
    call: &'a ParsedHookCall,
    kind: ReportedEventKind,
) -> EventSource<'a> {
    let made = call
        .payload
        .call_id
        .as_ref()
        .and_then(|id| case.did.call_index(id))
        .map(|index| &case.did.calls[index]);
    EventSource {
        call: made,
        session: call.payload.session.as_deref(),
        ..EventSource::from_kind(kind)
    }
}

/// Holds a call's input to what was done. `repeats` says that it is not a step's own, and an earlier one had its input.
pub fn check_input(
    case: &JudgeContext<'_>,
    source: &EventSource<'_>,
    repeats: bool,
    ledger: &mut ComparisonLedger<'_>,
) {
    let Some(call) = source.hook_call else { return };
    let mut compare = |rule, field, [did, sent]: [Option<&str>; 2], kept| {
        let (place, about) = (
            Some(RunFileLine {
                file: HOOKS,
                line: call.line,
            }),
            ComparisonSubject::Source(*source),
        );
        ledger.record(
            kept,
            RuleComparison {
                place,
                field,
                did,
                sent,
                ..RuleComparison::new(rule, EvidenceHop::DidToSent, about)
            },
        );
    };
    compare(
        JudgeRule::Once,
        "",
        [Some("once"), Some("to two hooks of Beacon's, or twice")],
        !repeats,
    );
    let is_of_a_deed =
        call.payload.call_id.is_some() || source.kind == ReportedEventKind::HookPrompt;
    // An agent with a plugin prints every call of its main session.
    let is_printed = case.telemetry_profile().hook_mechanism == HookMechanism::Plugin
        && source.session == case.did.main_session.as_deref();
    let coverage = &case.evidence.coverage;
    if is_of_a_deed
        && !repeats
        && (coverage.session_files.is_complete() || is_printed)
        && coverage.did.is_complete()
    {
        compare(
            JudgeRule::Invented,
            "",
            [None, Some(call.key_field())],
            source.call.is_some() || source.prompt.is_some(),
        );
    }
    let is_same = |[did, sent]: [Option<&str>; 2]| is_sent_in_full(did, sent);
    if let Some(((done, _), shown)) = source
        .call_as_done()
        .zip(call.tool())
        .filter(|_| source.kind != ReportedEventKind::HookEffect)
    {
        let commands = [done.command.as_deref(), shown.command.as_deref()];
        compare(
            JudgeRule::Command,
            "command.command",
            commands,
            is_same(commands),
        );
        let paths = [done.path.as_deref(), shown.path.as_deref()];
        compare(
            JudgeRule::Path,
            "file.path",
            paths,
            is_same(paths) || paths[1].is_some_and(|path| done.matches_path(path)),
        );
    }
    if let Some(made) = source
        .call
        .filter(|call| source.kind == ReportedEventKind::HookAfter && call.outcome.was_executed())
    {
        let words = [
            Some(made.outcome.into()),
            Some(if call.payload.failed {
                "failed"
            } else {
                "succeeded"
            }),
        ];
        compare(
            JudgeRule::Failure,
            "error.type",
            words,
            call.payload.failed == (made.outcome != CallOutcome::Succeeded),
        );
    }
    for measure in UsageMeasure::ALL.iter().copied() {
        let Some(done) = source.turn.and_then(|turn| turn.usage.get(measure)) else {
            continue;
        };
        let [did, sent] =
            [Some(done), source.usage().get(measure)].map(|counted| counted.map(format_amount));
        compare(
            JudgeRule::Usage,
            measure.log_field(),
            [did.as_deref(), sent.as_deref()],
            did == sent,
        );
    }
    if let Some(given) = source.prompt.and_then(|(_, prompt)| prompt.text.as_deref()) {
        let prompts = [
            Some(given.trim()),
            call.payload.prompt.as_deref().map(str::trim),
        ];
        compare(JudgeRule::Prompt, "prompt.text", prompts, is_same(prompts));
    }
}
