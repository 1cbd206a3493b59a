//! Makes a new case out of a known one, by changing one part of its input.

use fastrand::Rng;
use strum::VariantArray;

use super::home_files::HomeFiles;
use super::literals::LiteralMutator;
use crate::engine::snapshot::session::SnapshotSession;
use crate::engine::snapshot::variations::PayloadVariation;
use crate::format::scenario::serve::ServedRequest;
use crate::format::scenario::snapshot::{FailingRequest, RecordedCase, SnapshotCase, SnapshotStep};

const MAX_MUTATIONS_AT_ONCE: usize = 3;
/// A hook is not called more often than this to show what it remembers.
const MAX_REPEATED_CALLS: usize = 3;

/// A part of a case's input that can be changed.
#[derive(Clone, Copy)]
enum InputPart {
    Variable,
    PayloadLiteral,
    PayloadVariation,
    RepeatedCall,
    HomeFile,
    Flag,
    Reply,
}

/// Returns the parts that this case has. One that is listed more often is chosen more often.
fn parts_of(parent: &RecordedCase, mutator: &LiteralMutator<'_>) -> Vec<InputPart> {
    let steps = &parent.case.steps;
    let has_hook = steps.iter().any(|step| step.hook.is_some());
    let has_command = steps.iter().any(|step| step.beacon.is_some());
    let weights = [
        (InputPart::Variable, 2, !mutator.variable_names().is_empty()),
        (InputPart::PayloadLiteral, 4, has_hook),
        (InputPart::PayloadVariation, 2, has_hook),
        (
            InputPart::RepeatedCall,
            1,
            has_hook && steps.len() < MAX_REPEATED_CALLS,
        ),
        (InputPart::HomeFile, 3, parent.case.home.is_some()),
        (
            InputPart::Flag,
            1,
            has_command && !mutator.target.flags.is_empty(),
        ),
        (InputPart::Reply, 3, !requests_of(parent).is_empty()),
    ];
    let mut parts = Vec::new();
    for (part, weight, is_present) in weights {
        parts.extend(std::iter::repeat_n(part, weight).filter(|_| is_present));
    }
    parts
}

fn requests_of(recorded: &RecordedCase) -> Vec<&ServedRequest> {
    recorded
        .results
        .iter()
        .flat_map(|result| &result.requests)
        .collect()
}

fn choose_step<'c>(
    case: &'c mut SnapshotCase,
    is_wanted: fn(&SnapshotStep) -> bool,
    random: &mut Rng,
) -> Option<&'c mut SnapshotStep> {
    random.choice(Vec::from_iter(
        case.steps.iter_mut().filter(|step| is_wanted(step)),
    ))
}

/// Returns the case of `parent` with a few changes.
pub(super) fn mutate_case(
    parent: &RecordedCase,
    session: &SnapshotSession<'_>,
    mutator: &mut LiteralMutator<'_>,
) -> SnapshotCase {
    let mut case = parent.case.clone();
    for step in &mut case.steps {
        step.requests.clear();
    }
    // A hook must never fail, because that could block the agent.
    case.may_fail = case.steps.iter().any(|step| step.hook.is_none());

    let parts = parts_of(parent, mutator);
    let is_hook = |step: &SnapshotStep| step.hook.is_some();
    for _ in 0..mutator.random.usize(1..=MAX_MUTATIONS_AT_ONCE) {
        match mutator.random.choice(&parts) {
            Some(InputPart::Variable) => set_variable(&mut case, mutator),
            Some(InputPart::PayloadLiteral) => {
                if let Some(step) = choose_step(&mut case, is_hook, &mut mutator.random) {
                    mutator.mutate_json(step.input.get_or_insert_default());
                }
            }
            Some(InputPart::PayloadVariation) => {
                if let Some(variation) = mutator.random.choice(PayloadVariation::VARIANTS) {
                    variation.apply(
                        &mut case,
                        &session.inputs.settings.hooks,
                        &mut mutator.random,
                    );
                }
            }
            Some(InputPart::RepeatedCall) => case.steps.extend(case.steps.last().cloned()),
            Some(InputPart::HomeFile) => {
                HomeFiles::made_by(session.making_of_home(case.home.as_deref()))
                    .mutate(&mut case, mutator);
            }
            Some(InputPart::Flag) => {
                let skipped_flags = &session.inputs.settings.commands.skipped_flags;
                add_flag(&mut case, skipped_flags, mutator);
            }
            Some(InputPart::Reply) => mutate_reply(&mut case, parent, session, mutator),
            None => {}
        }
    }
    case
}

/// Sets a variable that a literal names, in every step.
fn set_variable(case: &mut SnapshotCase, mutator: &mut LiteralMutator<'_>) {
    let names = mutator.variable_names();
    let Some(name) = mutator.random.choice(names) else {
        return;
    };
    let value = mutator.choose_text();
    for step in case.steps.iter_mut().filter(|step| step.files.is_none()) {
        step.env.insert(name.clone(), value.clone());
    }
}

/// Adds a flag that the changed code mentions to one command, unless the settings rule it out.
fn add_flag(case: &mut SnapshotCase, skipped_flags: &[String], mutator: &mut LiteralMutator<'_>) {
    let flag = mutator.random.choice(&mutator.target.flags);
    let is_allowed = |flag: &&String| {
        skipped_flags
            .iter()
            .all(|name| **flag != format!("--{name}"))
    };
    let step = choose_step(case, |step| step.beacon.is_some(), &mut mutator.random);
    if let (Some(command), Some(flag)) = (
        step.and_then(|step| step.beacon.as_mut()),
        flag.filter(is_allowed),
    ) {
        *command += &format!(" {flag}");
    }
}

/// Has one request get a changed copy of its route's JSON.
fn mutate_reply(
    case: &mut SnapshotCase,
    parent: &RecordedCase,
    session: &SnapshotSession<'_>,
    mutator: &mut LiteralMutator<'_>,
) {
    if case.failing_request.is_none() {
        let requests = requests_of(parent).into_iter().enumerate();
        case.failing_request = mutator
            .random
            .choice(requests)
            .and_then(|(index, request)| {
                let reply = mutator
                    .random
                    .choice(session.services.replies_for(request))?;
                Some(FailingRequest {
                    number: index + 1,
                    reply: reply.clone(),
                })
            });
    }
    if let Some(json) = case
        .failing_request
        .as_mut()
        .and_then(|failing| failing.reply.json.as_mut())
    {
        mutator.damage_json(json);
    }
}
