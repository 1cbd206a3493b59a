//! Searches for inputs that reach a change, as a coverage-guided fuzzer does. It puts the string literals
//! of the changed functions into payloads, variables, files, flags and the replies of services, and builds on
//! each result that runs new code.

mod corpus;
mod home_files;
mod literals;
mod mutations;

use std::time::{Duration, Instant};

use self::corpus::InputCorpus;
use self::literals::LiteralMutator;
use self::mutations::mutate_case;
use super::session::SnapshotSession;
use super::task::SearchTarget;
use crate::base::error::Result;
use crate::format::coverage::GoCounterLayout;
use crate::format::scenario::snapshot::{SnapshotCase, StepEnding};

const INPUTS_PER_ROUND: usize = 20;
/// The search ends after this many rounds if every changed line has run, and else after the most.
const MIN_ROUNDS: usize = 25;
const MAX_ROUNDS: usize = 75;
/// It also ends after this long, because some commands take a hundred times as long as others.
const MAX_DURATION: Duration = Duration::from_secs(10);
/// The most inputs that are kept only because they run a changed line, perhaps with a value that matters.
const MAX_EXTRA_INPUTS: usize = 300;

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

    let mut mutator = LiteralMutator::new(target, &session.inputs.settings.hooks.odd_values);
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
            let Some(parent) = corpus.choose_parent(&mut mutator.random) else {
                return Ok(());
            };
            cases.push(mutate_case(parent, session, &mut mutator));
        }
        for tried in session.try_cases(cases, true).await? {
            let mut endings = tried.recorded.results.iter().map(|result| result.ending);
            if endings.any(|ending| ending == StepEnding::TimedOut) {
                // One hang is enough to compare, and more would use up the time of the later runs.
                session.recorded.push(tried.recorded);
                return Ok(());
            }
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
