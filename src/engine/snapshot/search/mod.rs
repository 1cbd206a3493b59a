//! Searches for inputs that reach a change, as a coverage-guided fuzzer does. It puts the string literals
//! of the changed functions into a hook's payload, or into a command's variables and files, and builds
//! on each result that runs new code.

mod corpus;
mod home_files;
mod literals;

use std::time::{Duration, Instant};

use strum::VariantArray;

use self::corpus::InputCorpus;
use self::home_files::HomeFiles;
use self::literals::LiteralMutator;
use super::session::SnapshotSession;
use super::task::SearchTarget;
use super::variations::PayloadVariation;
use crate::base::error::Result;
use crate::format::coverage::GoCounterLayout;
use crate::format::scenario::snapshot::{HookSettings, SnapshotCase};

const INPUTS_PER_ROUND: usize = 20;
/// The search ends after this many rounds if every changed line has run, and else after the most.
const MIN_ROUNDS: usize = 25;
const MAX_ROUNDS: usize = 75;
/// It also ends after this long, because some commands take a hundred times as long as others.
const MAX_DURATION: Duration = Duration::from_secs(12);
/// The most inputs that are kept only because they run a changed line, perhaps with a value that matters.
const MAX_EXTRA_INPUTS: usize = 300;
const MAX_MUTATIONS_AT_ONCE: usize = 3;

/// Tries variations of the `examples`, and records those that are worth comparing.
pub(super) async fn search_for_inputs(
    session: &mut SnapshotSession<'_>,
    examples: Vec<SnapshotCase>,
    layout: &GoCounterLayout,
    target: &SearchTarget,
) -> Result<()> {
    let mut corpus = InputCorpus::new(layout, target);
    for tried in session.try_cases(examples, true).await? {
        corpus.add_if_new(&tried);
    }

    let settings = &session.inputs.settings;
    let home_files = HomeFiles::made_by(session.making_of_home(settings.commands.home.as_deref()));
    let mut mutator = LiteralMutator::new(target, &settings.hooks.odd_values);
    let started_at = Instant::now();
    let mut extra_count = 0;
    for round in 0..MAX_ROUNDS {
        if (round >= MIN_ROUNDS && corpus.has_run_whole_change())
            || started_at.elapsed() > MAX_DURATION
        {
            break;
        }
        let mut cases = Vec::new();
        for _ in 0..INPUTS_PER_ROUND {
            let Some(mut case) = corpus.choose_parent(&mut mutator.random).cloned() else {
                return Ok(());
            };
            for _ in 0..mutator.random.usize(1..=MAX_MUTATIONS_AT_ONCE) {
                match case.platform {
                    Some(_) => mutate_hook_call(&mut case, &settings.hooks, &mut mutator),
                    None => home_files.mutate(&mut case, &mut mutator),
                }
            }
            cases.push(case);
        }
        for tried in session.try_cases(cases, true).await? {
            if corpus.add_if_new(&tried) {
                session.recorded.push(tried.recorded);
            } else if corpus.runs_change(&tried) && extra_count < MAX_EXTRA_INPUTS {
                extra_count += 1;
                session.recorded.push(tried.recorded);
            }
        }
    }
    Ok(())
}

fn mutate_hook_call(
    case: &mut SnapshotCase,
    settings: &HookSettings,
    mutator: &mut LiteralMutator<'_>,
) {
    let Some(step) = case.steps.last_mut() else {
        return;
    };
    match mutator.random.usize(..6) {
        0 if mutator.set_variable(&mut step.env) => {}
        0..4 => mutator.mutate_json(step.input.get_or_insert_default()),
        _ => {
            if let Some(variation) = mutator.random.choice(PayloadVariation::VARIANTS) {
                variation.apply(case, settings, &mut mutator.random);
            }
        }
    }
}
