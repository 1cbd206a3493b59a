//! Which step each recorded call of a hook was made for, and whether the agent gave it what it did.

use std::collections::{BTreeSet, HashMap};

use super::step::Step;
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Subject};
use crate::analysis::judge::fidelity::is_whole;
use crate::analysis::judge::hook_conduct::may_be_cut_off;
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::source::{Source, Window};
use crate::format::record::did::Place;
use crate::format::record::habits::Hooking;
use crate::format::record::hook::HookCall;
use crate::format::record::usage::amount;
use crate::format::record::{Fate, Hop, Kind, Measure};
use crate::format::scenario::Rule;
use crate::store::HOOKS;

/// Gives each step its call, and adds a step for each call that has none. A hook that was called must log.
///
/// Returns the lines of the calls that had no step.
pub fn link<'a>(case: &'a Case<'a>, steps: &mut Vec<Step<'a>>) -> BTreeSet<usize> {
    let mut unplanned_lines = BTreeSet::new();
    for call in case.evidence.hooks.iter() {
        let Some(kind) = call.meaning.kind else {
            continue;
        };
        let is_open = |step: &Step<'a>| step.source.kind == kind && step.source.hook.is_none();
        let fitting = steps.iter().enumerate().filter(|(_, step)| is_open(step));
        let fitting = fitting
            .filter_map(|(index, step)| Some((misfit(call, &step.source)?, !step.required, index)));
        let index = fitting.min().map_or(steps.len(), |(.., index)| index);
        if index == steps.len() {
            steps.push(Step {
                source: unplanned(case, call, kind),
                required: true,
                rank: None,
            });
            unplanned_lines.insert(call.line);
        }
        let step = &mut steps[index];
        // One that was cut off may have logged at any time until then.
        let until = call
            .run
            .ended()
            .or(step.source.window.map(|window| window.to));
        step.source.window = until.map(|to| Window {
            from: call.run.started,
            to: to.max(call.run.started),
        });
        step.required = call.run.code.is_some() || !may_be_cut_off(&step.source);
        (step.source.hook, step.rank) = (Some(call), None);
    }
    // Of calls that look alike, the first event then goes to the first call.
    steps.sort_by_key(|step| step.source.hook.map(|call| call.run.started));
    share_windows(steps);
    unplanned_lines
}

/// Nothing tells apart the events of calls that look alike and ran at once, so each may have the time of any of them.
fn share_windows(steps: &mut [Step<'_>]) {
    let mut crowds: Vec<(Window, Vec<usize>)> = Vec::new();
    let mut latest_crowd: HashMap<(Kind, &str), usize> = HashMap::new();
    for (index, Step { source, .. }) in steps.iter().enumerate() {
        let Some((call, window)) = source.hook.zip(source.window) else {
            continue;
        };
        let crowd = latest_crowd
            .entry((source.kind, call.detail()))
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
fn misfit(call: &HookCall, step: &Source<'_>) -> Option<u8> {
    let meaning = &call.meaning;
    match (&meaning.call_id, step.done()) {
        _ if step.turn.is_some() => (step.turn?.id == meaning.turn.as_ref()?.0).then_some(0),
        (Some(id), Some(_)) if step.call.is_some_and(|call| call.id == *id) => Some(0),
        _ if meaning.session.as_deref() != step.session => None,
        (_, Some((tool, _)))
            if matches!(step.kind, Kind::HookSubagentStart | Kind::HookSubagentStop) =>
        {
            Some(u8::from(
                tool.role.as_ref() != meaning.subagent.as_ref().map(|(_, role)| role),
            ))
        }
        (Some(_), Some(_)) => None,
        (None, Some((tool, _))) => {
            let shown = call
                .tool()
                .filter(|shown| shown.name == tool.name || tool.alias == Some(&shown.name))?;
            Some(u8::from(
                shown.command != tool.command
                    || shown.path.as_ref().is_some_and(|path| !tool.has_path(path)),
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

fn unplanned<'a>(case: &'a Case<'a>, call: &'a HookCall, kind: Kind) -> Source<'a> {
    let made = call
        .meaning
        .call_id
        .as_ref()
        .and_then(|id| case.did.find_call(id))
        .map(|index| &case.did.calls[index]);
    Source {
        call: made,
        session: call.meaning.session.as_deref(),
        ..Source::of(kind)
    }
}

/// Holds a call's input to what was done. `repeats` says that it is not a step's own, and an earlier one had its input.
pub fn check_input(case: &Case<'_>, source: &Source<'_>, repeats: bool, ledger: &mut Ledger<'_>) {
    let Some(call) = source.hook else { return };
    let mut compare = |rule, field, [did, sent]: [Option<&str>; 2], kept| {
        let (place, about) = (
            Some(Place {
                file: HOOKS,
                line: call.line,
            }),
            Subject::Source(*source),
        );
        ledger.record(
            kept,
            Comparison {
                place,
                field,
                did,
                sent,
                ..Comparison::new(rule, Hop::DidToSent, about)
            },
        );
    };
    compare(
        Rule::Once,
        "",
        [Some("once"), Some("to two hooks of Beacon's, or twice")],
        !repeats,
    );
    let is_of_a_deed = call.meaning.call_id.is_some() || source.kind == Kind::HookPrompt;
    // An agent with a plugin prints every call of its main session.
    let is_printed = case.habits().hooks == Hooking::Plugin
        && source.session == case.did.main_session.as_deref();
    let coverage = &case.evidence.coverage;
    if is_of_a_deed
        && !repeats
        && (coverage.journal.is_whole() || is_printed)
        && coverage.did.is_whole()
    {
        compare(
            Rule::Invented,
            "",
            [None, Some(call.detail())],
            source.call.is_some() || source.prompt.is_some(),
        );
    }
    let is_same = |[did, sent]: [Option<&str>; 2]| is_whole(did, sent);
    if let Some(((done, _), shown)) = source
        .done()
        .zip(call.tool())
        .filter(|_| source.kind != Kind::HookEffect)
    {
        let commands = [done.command.as_deref(), shown.command.as_deref()];
        compare(
            Rule::Command,
            "command.command",
            commands,
            is_same(commands),
        );
        let paths = [done.path.as_deref(), shown.path.as_deref()];
        compare(
            Rule::Path,
            "file.path",
            paths,
            is_same(paths) || paths[1].is_some_and(|path| done.has_path(path)),
        );
    }
    if let Some(made) = source
        .call
        .filter(|call| source.kind == Kind::HookAfter && call.fate.ran())
    {
        let words = [
            Some(made.fate.into()),
            Some(if call.meaning.failed {
                "failed"
            } else {
                "succeeded"
            }),
        ];
        compare(
            Rule::Failure,
            "error.type",
            words,
            call.meaning.failed == (made.fate != Fate::Succeeded),
        );
    }
    for measure in Measure::ALL.iter().copied() {
        let Some(done) = source.turn.and_then(|turn| turn.usage.get(measure)) else {
            continue;
        };
        let [did, sent] =
            [Some(done), source.usage().get(measure)].map(|counted| counted.map(amount));
        compare(
            Rule::Usage,
            measure.field(),
            [did.as_deref(), sent.as_deref()],
            did == sent,
        );
    }
    if let Some(given) = source.prompt.and_then(|(_, prompt)| prompt.text.as_deref()) {
        let prompts = [
            Some(given.trim()),
            call.meaning.prompt.as_deref().map(str::trim),
        ];
        compare(Rule::Prompt, "prompt.text", prompts, is_same(prompts));
    }
}
