//! Runs `--mutate sweep`, which measures what share of all small faults would be noticed by the
//! judge (the code that checks a saved run).
//!
//! The sweep damages each field, each event and each evidence file of a passing run, one at a time,
//! and judges every damaged copy, or *mutant*. A mutant that still passes has *survived*.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use super::forwarding_sweep::sweep_forwarded_events;
use super::run_copy::MutableRunCopy;
use super::sweep_mutations::{
    LogEventReplacement, SweepMutation, SweepOperation, file_mutations, shuffled_log_mutations,
};
use super::sweep_report::{MutationSweepReport, SurvivingMutantGroup};
use super::sweep_spread_mutations::{spread_mutations, whole_log_mutations};
use super::unmutated_run::UnmutatedRun;
use crate::base::error::Result;
use crate::base::file::read_text_up_to;
use crate::base::host::write_atomically;
use crate::format::record::BeaconLog;
use crate::format::record::json::parse_lenient_json;
use crate::store::LOG;
use crate::store::verdict::VerdictOutcome;

/// The size of the largest log that can be swept. The log is held in memory, and is judged
/// thousands of times.
const MAX_SWEPT_LOG_BYTES: u64 = 4 << 20;

/// Sweeps a run. With a `sample_size`, only that many mutants of the log are judged, chosen at
/// random but the same each time. The mutants of the whole log and of whole files are
/// always judged.
///
/// Fails unless the undamaged run passes and its log is small enough.
pub fn run_sweep(
    original: &UnmutatedRun<'_>,
    sample_size: Option<usize>,
) -> Result<MutationSweepReport> {
    original.require_pass()?;
    let log_text = read_text_up_to(&original.run.file_path(LOG), MAX_SWEPT_LOG_BYTES)?;
    let log_lines: Vec<&str> = log_text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();

    // A line that is not JSON is treated as `null`, so that the indexes still match the lines.
    let events: Vec<Value> = log_lines
        .iter()
        .map(|line| parse_lenient_json(line).unwrap_or_default())
        .collect();
    let canary = original.run.meta.run.canary.as_deref().unwrap_or_default();
    let secrets = original.scenario.expand(canary).never_logged;

    let mut mutations = shuffled_log_mutations(&events, spread_mutations(&events, &secrets));
    if let Some(sample_size) = sample_size {
        mutations.truncate(sample_size);
    }
    mutations.extend(whole_log_mutations(&events));
    mutations.extend(file_mutations(original.run));

    let outcomes: Vec<VerdictOutcome> = mutations
        .par_iter()
        .map(|mutation| match mutation.replacements.as_slice() {
            [] => judge_file_mutant(original, mutation),
            replacements => judge_log_mutant(original, &log_lines, replacements),
        })
        .collect::<Result<_>>()?;

    let mut survivors = Vec::new();
    for (mutation, outcome) in mutations.iter().zip(outcomes) {
        if outcome == VerdictOutcome::Pass {
            survivors.push(mutation);
        }
    }
    let mut report = MutationSweepReport {
        run: original.judged.name(),
        mutants: mutations.len(),
        caught: mutations.len() - survivors.len(),
        survivors: group_survivors(&survivors),
    };
    sweep_forwarded_events(original, sample_size, &mut report)?;
    Ok(report)
}

/// Judges the run with some events of its log replaced. The damaged log exists only in memory.
fn judge_log_mutant(
    original: &UnmutatedRun<'_>,
    log_lines: &[&str],
    replacements: &[LogEventReplacement],
) -> Result<VerdictOutcome> {
    let mut damaged_lines: Vec<Cow<'_, str>> = log_lines.iter().copied().map(Cow::from).collect();
    // Starting from the end keeps the earlier indexes valid.
    for replacement in replacements.iter().rev() {
        let new_events = replacement.new_events.iter();
        let index = replacement.event_index;
        damaged_lines.splice(
            index..=index,
            new_events.map(|event| event.to_string().into()),
        );
    }

    let damaged_log = BeaconLog::InMemory(damaged_lines.join("\n").into());
    let evidence = original.evidence.clone().with_log(damaged_log)?;
    let verdict = original.judge_evidence(&evidence, original.options)?;
    Ok(verdict.outcome)
}

/// Judges a copy of the run in which the file that `mutation` names is removed or emptied.
fn judge_file_mutant(
    original: &UnmutatedRun<'_>,
    mutation: &SweepMutation,
) -> Result<VerdictOutcome> {
    let copy = MutableRunCopy::from_run(original.run)?;
    let removed_path = copy.remove_file(&mutation.subject);
    if mutation.operation == SweepOperation::EmptyFile {
        write_atomically(&removed_path, b"")?;
    }

    let evidence = copy.read_evidence(original.run)?;
    let verdict = original.judge_evidence(&evidence, original.options)?;
    Ok(verdict.outcome)
}

fn group_survivors(survivors: &[&SweepMutation]) -> Vec<SurvivingMutantGroup> {
    let mut lines_by_group: BTreeMap<(SweepOperation, &str), Vec<usize>> = BTreeMap::new();
    for mutation in survivors {
        let lines = lines_by_group
            .entry((mutation.operation, &mutation.subject))
            .or_default();
        for replacement in &mutation.replacements {
            // Indexes start at 0, and line numbers at 1.
            lines.push(replacement.event_index + 1);
        }
    }

    let mut groups = Vec::new();
    for ((operation, subject), mut lines) in lines_by_group {
        lines.sort_unstable();
        groups.push(SurvivingMutantGroup {
            operation,
            subject: subject.to_owned(),
            lines,
        });
    }
    groups
}
